---
# iperf3 from each node to the next, on each rail of the network `train`, one link at a time.
# The namespace must be one that the network serves. Any image with iperf3 will do.
apiVersion: cpe.cogadvisor.io/v1
kind: Benchmark
metadata:
  name: rails
  namespace: default
spec:
  benchmarkOperator:
    name: none
  parserKey: iperf3
  timeout: 600
  iterationSpec:
    links:
      network: train
      slowPercent: 70
  serverSpec: |
    metadata:
      annotations:
        k8s.v1.cni.cncf.io/networks: "{{ .attachment }}"
    spec:
      nodeName: "{{ .server }}"
      terminationGracePeriodSeconds: 1
      containers:
        - name: iperf3
          image: networkstatic/iperf3
          command: [iperf3, --server, --forceflush]
  benchmarkSpec: |
    backoffLimit: 1
    template:
      metadata:
        annotations:
          k8s.v1.cni.cncf.io/networks: "{{ .attachment }}"
      spec:
        nodeName: "{{ .client }}"
        restartPolicy: Never
        containers:
          - name: iperf3
            image: networkstatic/iperf3
            command: [iperf3, --client, "{{ .serverIP }}", --time=10, --parallel=4, --connect-timeout=5000]
