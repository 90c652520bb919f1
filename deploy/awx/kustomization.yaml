---
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# The account that AWX runs the main job as: kubectl apply -k deploy/awx
resources:
  - ../namespace
  - ../runners/multinic/account
  - ../runners/multinic/manifests
  - token.yml
