---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: multinic
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example/cluster.git
    targetRevision: main
    path: deploy/argocd/cluster
  destination:
    server: https://kubernetes.default.svc
    namespace: multinic-gitops
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
    syncOptions:
      # Or a Degraded network would fail every sync, including the one that brings its fix.
      - ApplyOutOfSyncOnly=true
    retry:
      limit: 3
      backoff:
        duration: 1m
---
# Apart, because these pods need the networks, and a PostSync hook waits for all of its own Application.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: workloads
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example/cluster.git
    targetRevision: main
    path: workloads
  destination:
    server: https://kubernetes.default.svc
    namespace: default
  syncPolicy:
    automated:
      prune: true
