---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: multinic-gitops-multinic-scc
  namespace: multinic-gitops-nodes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:openshift:scc:privileged
subjects:
  - {kind: ServiceAccount, name: multinic-gitops-multinic, namespace: multinic-gitops}
  # A Job's pod is admitted by the rights of its own account.
  - {kind: ServiceAccount, name: default, namespace: multinic-gitops-nodes}
