---
# What the pod transport needs on OpenShift, beside runners/multinic/pod.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - scc.yml
