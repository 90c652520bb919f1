---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podenis.network.alibabacloud.com
  annotations:
    crd.network.alibabacloud.com/version: v0.4.2
spec:
  group: network.alibabacloud.com
  scope: Namespaced
  names:
    kind: PodENI
    listKind: PodENIList
    plural: podenis
    singular: podeni
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Address, type: string, jsonPath: '.spec.allocations[0].ipv4'}
        - {name: Zone, type: string, jsonPath: .spec.zone}
        - {name: Instance, type: string, jsonPath: .status.instanceID}
      schema:
        openAPIV3Schema:
          description: The cloud interfaces of the pod of the same name. Terway's node agent waits for its phase Bind.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                allocations:
                  type: array
                  items:
                    type: object
                    properties:
                      allocationType:
                        type: object
                        properties:
                          releaseAfter: {type: string}
                          releaseStrategy: {type: string, enum: [TTL, Never]}
                          type: {type: string, default: Elastic, enum: [Elastic, Fixed]}
                      defaultRoute: {type: boolean}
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
                      extraRoutes:
                        type: array
                        items:
                          type: object
                          properties:
                            dst: {type: string}
                      interface: {type: string}
                      ipv4: {type: string}
                      ipv4CIDR: {type: string}
                      ipv6: {type: string}
                      ipv6CIDR: {type: string}
                zone: {type: string}
            status:
              type: object
              properties:
                eniInfos:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      id: {type: string}
                      networkCardIndex: {type: integer}
                      status: {type: string}
                      type: {type: string, enum: [Secondary, Trunk, Primary, Member]}
                      vfID: {type: integer, format: int32}
                      vid: {type: integer}
                instanceID: {type: string}
                msg: {type: string}
                phase: {type: string}
                podLastSeen: {type: string, format: date-time}
                trunkENIID: {type: string}
