---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodes.network.alibabacloud.com
  annotations:
    crd.network.alibabacloud.com/version: v0.10.0
spec:
  group: network.alibabacloud.com
  scope: Cluster
  names:
    kind: Node
    listKind: NodeList
    plural: nodes
    singular: node
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          description: A node's instance and its limits. Terway's node agent adds its own settings.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                datapath:
                  type: object
                  properties:
                    type: {type: string, enum: [veth, ipvlan, datapathv2]}
                eni:
                  type: object
                  required: [securityGroupIDs, vSwitchOptions, vSwitchSelectPolicy]
                  properties:
                    enableERDMA: {type: boolean}
                    enableIPPrefix: {type: boolean}
                    enableIPv4: {type: boolean}
                    enableIPv6: {type: boolean}
                    enableTrunk: {type: boolean}
                    ipv4PrefixCount: {type: integer}
                    ipv6PrefixCount: {type: integer}
                    resourceGroupID: {type: string}
                    securityGroupIDs: {type: array, items: {type: string}}
                    tag: {type: object, additionalProperties: {type: string}}
                    tagBlockList:
                      type: array
                      items:
                        type: object
                        required: [key, value]
                        properties:
                          key: {type: string}
                          value: {type: string}
                    tagFilter: {type: object, additionalProperties: {type: string}}
                    vSwitchOptions: {type: array, items: {type: string}}
                    vSwitchSelectPolicy: {type: string, enum: [ordered, random, most]}
                flavor:
                  type: array
                  items:
                    type: object
                    required: [count, networkInterfaceTrafficMode, networkInterfaceType]
                    properties:
                      count: {type: integer, minimum: 0}
                      networkInterfaceTrafficMode: {type: string, enum: [Standard, HighPerformance]}
                      networkInterfaceType: {type: string, enum: [Secondary, Trunk, Primary, Member]}
                nodeCap:
                  type: object
                  properties:
                    adapters: {type: integer}
                    eriQuantity: {type: integer}
                    instanceBandwidthRx: {type: integer}
                    instanceBandwidthTx: {type: integer}
                    ipv4PerAdapter: {type: integer}
                    ipv6PerAdapter: {type: integer}
                    maxMemberAdapterLimit: {type: integer}
                    memberAdapterLimit: {type: integer}
                    networkCards:
                      type: array
                      items:
                        type: object
                        properties:
                          index: {type: integer}
                    networkCardsCount: {type: integer}
                    totalAdapters: {type: integer}
                nodeMetadata:
                  type: object
                  required: [instanceID, instanceType, regionID, zoneID]
                  properties:
                    instanceID: {type: string}
                    instanceType: {type: string}
                    regionID: {type: string}
                    zoneID: {type: string}
                pool:
                  type: object
                  properties:
                    maxPoolSize: {type: integer, minimum: 0}
                    minPoolSize: {type: integer, minimum: 0}
                    poolSyncPeriod: {type: string}
                    reclaim:
                      type: object
                      properties:
                        after: {type: string}
                        batchSize: {type: integer}
                        interval: {type: string}
                        jitterFactor: {type: string}
                    warmUpSize: {type: integer, minimum: 0}
            status:
              type: object
              properties:
                lastModifiedTime: {type: string, format: date-time}
                lastSyncOpenAPITime: {type: string, format: date-time}
                networkInterfaces:
                  type: object
                  additionalProperties:
                    type: object
                    required: [id, status]
                    properties:
                      conditions:
                        type: object
                        additionalProperties:
                          type: object
                          properties:
                            message: {type: string}
                            observedTime: {type: string, format: date-time}
                      id: {type: string}
                      ipv4:
                        type: object
                        additionalProperties:
                          type: object
                          required: [ip, primary, status]
                          properties:
                            ip: {type: string}
                            ipName: {type: string}
                            podID: {type: string}
                            podUID: {type: string}
                            primary: {type: boolean}
                            status: {type: string, enum: [Valid, Invalid, Deleting]}
                      ipv4CIDR: {type: string}
                      ipv4Prefix:
                        type: array
                        items:
                          type: object
                          required: [prefix, status]
                          properties:
                            frozenExpireAt: {type: string, format: date-time}
                            prefix: {type: string}
                            status: {type: string, enum: [Valid, Frozen, Invalid, Deleting]}
                      ipv6:
                        type: object
                        additionalProperties:
                          type: object
                          required: [ip, primary, status]
                          properties:
                            ip: {type: string}
                            ipName: {type: string}
                            podID: {type: string}
                            podUID: {type: string}
                            primary: {type: boolean}
                            status: {type: string, enum: [Valid, Invalid, Deleting]}
                      ipv6CIDR: {type: string}
                      ipv6Prefix:
                        type: array
                        items:
                          type: object
                          required: [prefix, status]
                          properties:
                            frozenExpireAt: {type: string, format: date-time}
                            prefix: {type: string}
                            status: {type: string, enum: [Valid, Frozen, Invalid, Deleting]}
                      macAddress: {type: string}
                      networkInterfaceTrafficMode: {type: string, enum: [Standard, HighPerformance]}
                      networkInterfaceType: {type: string, enum: [Secondary, Trunk, Primary, Member]}
                      primaryIPAddress: {type: string}
                      securityGroupIDs: {type: array, items: {type: string}}
                      status: {type: string}
                      unschedulable: {type: boolean}
                      vSwitchID: {type: string}
                nextIdleIPReclaimTime: {type: string, format: date-time}
                nextSyncOpenAPITime: {type: string, format: date-time}
                warmUpAllocatedCount: {type: integer}
                warmUpCompleted: {type: boolean}
                warmUpTarget: {type: integer}
