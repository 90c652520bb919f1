---
# Kubernetes fills in `token` and `ca.crt`, for AWX's credential.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: awx
  namespace: multinic-gitops
  annotations:
    kubernetes.io/service-account.name: multinic-gitops-multinic
