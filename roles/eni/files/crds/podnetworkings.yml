---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podnetworkings.network.alibabacloud.com
  annotations:
    crd.network.alibabacloud.com/version: v0.1.0
spec:
  group: network.alibabacloud.com
  scope: Cluster
  names:
    kind: PodNetworking
    listKind: PodNetworkingList
    plural: podnetworkings
    singular: podnetworking
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Status, type: string, jsonPath: .status.status}
        - {name: Message, type: string, jsonPath: .status.message}
      schema:
        openAPIV3Schema:
          description: The vSwitches and security groups for the pods that it selects, or that ask for it by name.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                allocationType:
                  type: object
                  properties:
                    releaseAfter: {type: string}
                    releaseStrategy: {type: string, enum: [TTL, Never]}
                    type: {type: string, default: Elastic, enum: [Elastic, Fixed]}
                eniOptions:
                  type: object
                  default: {eniType: Default}
                  properties:
                    eniType: {type: string, default: Default, enum: [Trunk, ENI, Default]}
                securityGroupIDs: {type: array, items: {type: string}}
                selector:
                  type: object
                  properties:
                    namespaceSelector:
                      type: object
                      x-kubernetes-map-type: atomic
                      properties:
                        matchExpressions:
                          type: array
                          items:
                            type: object
                            required: [key, operator]
                            properties:
                              key: {type: string}
                              operator: {type: string}
                              values: {type: array, items: {type: string}, x-kubernetes-list-type: atomic}
                          x-kubernetes-list-type: atomic
                        matchLabels: {type: object, additionalProperties: {type: string}}
                    podSelector:
                      type: object
                      x-kubernetes-map-type: atomic
                      properties:
                        matchExpressions:
                          type: array
                          items:
                            type: object
                            required: [key, operator]
                            properties:
                              key: {type: string}
                              operator: {type: string}
                              values: {type: array, items: {type: string}, x-kubernetes-list-type: atomic}
                          x-kubernetes-list-type: atomic
                        matchLabels: {type: object, additionalProperties: {type: string}}
                vSwitchOptions: {type: array, items: {type: string}}
                vSwitchSelectOptions:
                  type: object
                  default: {vSwitchSelectionPolicy: ordered}
                  properties:
                    vSwitchSelectionPolicy: {type: string, default: ordered, enum: [ordered, random, most]}
            status:
              type: object
              properties:
                message: {type: string}
                status: {type: string}
                updateAt: {type: string, format: date-time}
                vSwitches:
                  type: array
                  items:
                    type: object
                    properties:
                      id: {type: string}
                      zone: {type: string}
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer}
                      lastTransitionTime: {type: string, format: date-time}
