---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ippools.multinic.fms.io
spec:
  group: multinic.fms.io
  scope: Cluster
  names: {kind: IPPool, listKind: IPPoolList, plural: ippools, singular: ippool}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          description: One node's block on one rail, from which upstream's daemon allocates.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [allocations, excludes, hostName, interfaceName, netAttachDef, podCIDR, vlanCIDR]
              properties:
                podCIDR: {type: string}
                vlanCIDR: {type: string}
                netAttachDef: {type: string}
                hostName: {type: string}
                interfaceName: {type: string}
                excludes: {type: array, items: {type: string}}
                allocations:
                  description: The daemon's records. A run writes them only in an explicit repair.
                  type: array
                  items:
                    type: object
                    required: [address, index, namespace, pod]
                    properties:
                      pod: {type: string}
                      namespace: {type: string}
                      index: {type: integer}
                      address: {type: string}
            status: {type: object}
