---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: multinic
  namespace: argocd
  finalizers:
    # Without it, deleting the Application would leave the schedule and its account.
    - resources-finalizer.argocd.argoproj.io
spec:
  project: default
  source:
    repoURL: https://git.example/cluster.git
    targetRevision: main
    path: deploy/argocd/cluster
  destination:
    server: https://kubernetes.default.svc
    namespace: multinic-gitops
  # A sync's Job hands these on to its CronJobs once it has started, so a wrong image never reaches a schedule.
  ignoreDifferences:
    - group: batch
      kind: CronJob
      namespace: multinic-gitops
      jqPathExpressions:
        - >-
          select(.metadata.name | test("^multinic-gitops-(multinic|device-plugins|numa|eni|benchmark|site|verify)$"))
          | .spec.jobTemplate.spec.template.spec
          | .imagePullSecrets, (.containers[] | select(.name == "playbook") | .image)
  syncPolicy:
    # No ApplyOutOfSyncOnly: an edit of a network would then start no run.
    syncOptions:
      - RespectIgnoreDifferences=true
    automated:
      prune: true
      selfHeal: true
    retry:
      # Later commits wait for the retries, and each retry starts the run again. So they are few and short.
      limit: 2
      refresh: true
      backoff:
        duration: 5s
        factor: 1
