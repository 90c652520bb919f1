---
# An exporter on each worker: the pool of that name, or on plain Kubernetes the label node-role.kubernetes.io/worker.
apiVersion: nodetopology.openshift.io/v1
kind: NUMAResourcesOperator
metadata:
  name: numaresourcesoperator
spec:
  nodeGroups:
    - poolName: worker
      config:
        infoRefreshPeriod: 5s
        tolerations:
          - {key: nvidia.com/gpu, operator: Exists}
---
# Pods ask for it with `schedulerName: topo-aware-scheduler`. Match the image's minor version to the cluster's.
apiVersion: nodetopology.openshift.io/v1
kind: NUMAResourcesScheduler
metadata:
  name: numaresourcesscheduler
spec:
  imageSpec: registry.k8s.io/scheduler-plugins/kube-scheduler:v0.34.7
  scoringStrategy:
    type: MostAllocated
