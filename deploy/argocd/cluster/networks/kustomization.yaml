---
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - train.yml
commonAnnotations:
  # Deleting the Application leaves the networks. One that is removed from Git is still pruned.
  argocd.argoproj.io/sync-options: Delete=false
