---
# For an Application that also holds workloads. It puts our objects, the intent and the hooks before wave 0.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {name: multinic-gitops.*}
    patch: |
      kind: any
      metadata: {name: any, annotations: {argocd.argoproj.io/sync-wave: "-3"}}
  - target: {group: .*\.fms\.io|.*\.intel\.com|nodetopology\.openshift\.io|network\.alibabacloud\.com|cpe\.cogadvisor\.io}
    patch: |
      kind: any
      metadata: {name: any, annotations: {argocd.argoproj.io/sync-wave: "-2"}}
  - target: {kind: Job|CronJob, name: multinic-gitops.*}
    patch: |
      kind: any
      metadata: {name: any, annotations: {argocd.argoproj.io/sync-wave: "-1"}}
  - target: {kind: Job, name: multinic-gitops.*}
    patch: |
      kind: any
      metadata: {name: any, annotations: {argocd.argoproj.io/hook: Sync}}
