---
# An all-reduce across two nodes, on the network in networks/by-name.yml. It has not been run on hardware.
apiVersion: v1
kind: Service
metadata:
  name: nccl
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    job-name: nccl
---
apiVersion: batch/v1
kind: Job
metadata:
  name: nccl
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 0
  template:
    metadata:
      annotations:
        k8s.v1.cni.cncf.io/networks: roce-0@net1-0,roce-1@net1-1
    spec:
      subdomain: nccl
      restartPolicy: Never
      containers:
        - name: all-reduce
          # Any image with PyTorch, NCCL 2.21 or later, and the RDMA user libraries.
          image: nvcr.io/nvidia/pytorch:25.01-py3
          command:
            - torchrun
            - --nnodes=2
            - --nproc-per-node=8
            - --node-rank=$(RANK_OF_NODE)
            - --master-addr=nccl-0.nccl
            - --no-python
            - python
            - -c
            - |
              import os, torch, torch.distributed as dist
              torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
              dist.init_process_group("nccl")
              data = torch.ones(1 << 28, device="cuda")
              dist.all_reduce(data)
              assert data[0].item() == dist.get_world_size()
              dist.destroy_process_group()
          env:
            - name: RANK_OF_NODE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            # Set-up goes over the cluster network, and data over RDMA. No GID index is pinned: each pod's differs.
            - {name: NCCL_SOCKET_IFNAME, value: eth0}
            # Fail rather than fall back to TCP.
            - {name: NCCL_NET, value: IB}
            - {name: NCCL_DEBUG, value: INFO}
          securityContext:
            capabilities:
              add: [IPC_LOCK]
          resources:
            limits:
              nvidia.com/gpu: 8
              rdma/rail0: 1
              rdma/rail1: 1
          volumeMounts:
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - name: shared-memory
          emptyDir: {medium: Memory}
