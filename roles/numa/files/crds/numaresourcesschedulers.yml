---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: numaresourcesschedulers.nodetopology.openshift.io
spec:
  group: nodetopology.openshift.io
  scope: Cluster
  names:
    kind: NUMAResourcesScheduler
    listKind: NUMAResourcesSchedulerList
    plural: numaresourcesschedulers
    singular: numaresourcesscheduler
    shortNames: [numaressched]
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns: &columns
        - {name: Available, type: string, jsonPath: '.status.conditions[?(@.type=="Available")].status'}
        - {name: Scheduler, type: string, jsonPath: .status.schedulerName}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A second scheduler, which places a pod only where one NUMA node has room for it.
          type: object
          x-kubernetes-validations:
            # A new object has no status. One that got in through v1alpha1 must be able to take one.
            - rule: self.metadata.name == 'numaresourcesscheduler' || has(self.status)
              message: A cluster has one NUMAResourcesScheduler. Name it numaresourcesscheduler.
          properties: &root
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [imageSpec]
              properties:
                imageSpec: {type: string, description: A kube-scheduler with the NodeResourceTopologyMatch plugin.}
                schedulerName: {type: string, description: What pods give as spec.schedulerName.}
                logLevel: {type: string, enum: ["", Normal, Debug, Trace, TraceAll]}
                replicas: {type: integer, format: int32, minimum: 0}
                cacheResyncPeriod: {type: string, description: Rounded to seconds. 0 turns the cache off.}
                cacheResyncDetection:
                  description: Aggressive counts every pod of another scheduler, and Relaxed those with exclusive resources.
                  type: string
                  enum: [Relaxed, Aggressive]
                cacheResyncDebug: {type: string, enum: [Disabled, DumpJSONFile]}
                schedulerInformer: {type: string, enum: [Shared, Dedicated]}
                preemptionMode: {type: string, enum: [Enabled, Disabled]}
                scoringStrategy:
                  type: object
                  properties:
                    type: {type: string, enum: [MostAllocated, BalancedAllocation, LeastAllocated]}
                    resources:
                      type: array
                      items:
                        type: object
                        required: [name]
                        properties:
                          name: {type: string}
                          weight: {type: integer, format: int64, minimum: 0}
            status:
              type: object
              properties:
                platform: {type: string}
                revision: {type: string}
                schedulerName: {type: string}
                cacheResyncPeriod: {type: string}
                deployment:
                  type: object
                  properties:
                    namespace: {type: string}
                    name: {type: string}
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
                relatedObjects:
                  type: array
                  items:
                    type: object
                    required: [group, resource, name]
                    properties:
                      group: {type: string}
                      resource: {type: string}
                      namespace: {type: string}
                      name: {type: string}
    - name: v1alpha1
      served: true
      storage: false
      deprecated: true
      subresources: {status: {}}
      additionalPrinterColumns: *columns
      schema:
        openAPIV3Schema: {type: object, properties: *root}
