---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: noderuntimes.network.alibabacloud.com
  annotations:
    crd.network.alibabacloud.com/version: v0.1.0
spec:
  group: network.alibabacloud.com
  scope: Cluster
  names:
    kind: NodeRuntime
    listKind: NodeRuntimeList
    plural: noderuntimes
    singular: noderuntime
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          description: Where Terway's node agent reports its pods. The role does not use it.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec: {type: object}
            status:
              type: object
              properties:
                pods:
                  type: object
                  additionalProperties:
                    type: object
                    required: [podID, status]
                    properties:
                      podID: {type: string}
                      status:
                        type: object
                        additionalProperties:
                          type: object
                          required: [lastUpdateTime]
                          properties:
                            lastUpdateTime: {type: string, format: date-time}
