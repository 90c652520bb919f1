---
# Which block size copies memory fastest, with one thread and with two?
apiVersion: cpe.cogadvisor.io/v1
kind: Benchmark
metadata:
  name: memory
  namespace: default
spec:
  benchmarkOperator:
    name: none
  benchmarkSpec: |
    backoffLimit: 0
    template:
      spec:
        restartPolicy: Never
        containers:
          - name: sysbench
            image: severalnines/sysbench
            command: [sysbench, memory, --time=10, "--threads={{ .threads }}", "--memory-block-size={{ .block }}", run]
  parserKey: sysbench
  repetition: 2
  iterationSpec:
    sequential: true
    iterations:
      - name: threads
        values: ["1", "2"]
    configurations:
      - name: block
        values: ["64", 64K]
