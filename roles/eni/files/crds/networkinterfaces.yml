---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: networkinterfaces.network.alibabacloud.com
  annotations:
    crd.network.alibabacloud.com/version: v0.1.0
spec:
  group: network.alibabacloud.com
  scope: Cluster
  names:
    kind: NetworkInterface
    listKind: NetworkInterfaceList
    plural: networkinterfaces
    singular: networkinterface
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: InstanceID, type: string, jsonPath: .status.instanceID}
        - {name: TrunkENIID, type: string, jsonPath: .status.trunkENIID}
        - {name: NodeName, type: string, jsonPath: .status.nodeName}
        - {name: PodNamespace, type: string, jsonPath: .spec.podENIRef.namespace}
        - {name: PodName, type: string, jsonPath: .spec.podENIRef.name}
        - {name: Type, type: string, jsonPath: .status.eniInfo.type}
      schema:
        openAPIV3Schema:
          description: The Terway control plane's note of one interface. The role writes none.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                eni:
                  type: object
                  properties:
                    attachmentOptions:
                      type: object
                      properties:
                        trunk: {type: boolean}
                    id: {type: string}
                    mac: {type: string}
                    resourceGroupID: {type: string}
                    securityGroupIDs: {type: array, items: {type: string}}
                    vSwitchID: {type: string}
                    vpcID: {type: string}
                    zone: {type: string}
                extraConfig: {type: object, additionalProperties: {type: string}}
                ipv4: {type: string}
                ipv4CIDR: {type: string}
                ipv6: {type: string}
                ipv6CIDR: {type: string}
                managePolicy:
                  type: object
                  properties:
                    cache: {type: boolean}
                    unManaged: {type: boolean}
                podENIRef:
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    apiVersion: {type: string}
                    fieldPath: {type: string}
                    kind: {type: string}
                    name: {type: string}
                    namespace: {type: string}
                    resourceVersion: {type: string}
                    uid: {type: string}
            status:
              type: object
              required: [eniInfo, phase]
              properties:
                eniInfo:
                  type: object
                  properties:
                    id: {type: string}
                    networkCardIndex: {type: integer}
                    status: {type: string}
                    type: {type: string, enum: [Secondary, Trunk, Primary, Member]}
                    vfID: {type: integer, format: int32}
                    vid: {type: integer}
                instanceID: {type: string}
                networkCardIndex: {type: integer}
                nodeName: {type: string}
                phase: {type: string}
                trunkENIID: {type: string}
