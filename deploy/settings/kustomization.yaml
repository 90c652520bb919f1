---
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../namespace
# The name gets a hash of the content. So an edit changes the CronJobs, which starts a sync, which runs the hooks.
configMapGenerator:
  - name: multinic-gitops-settings
    namespace: multinic-gitops
    files:
      - hosts.yml
