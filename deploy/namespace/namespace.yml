---
# Whoever can start a pod here can use the runners' accounts, and so has root on the nodes.
apiVersion: v1
kind: Namespace
metadata:
  name: multinic-gitops
  labels:
    pod-security.kubernetes.io/enforce: restricted
