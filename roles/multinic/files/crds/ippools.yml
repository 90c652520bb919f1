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
              x-kubernetes-validations:
                - rule: "!has(oldSelf.stopped) || !oldSelf.stopped || self.allocations.size() <= oldSelf.allocations.size()"
                  message: The pool is stopped, because its node has moved off the daemon.
              properties:
                podCIDR: {type: string}
                vlanCIDR: {type: string}
                netAttachDef: {type: string}
                hostName: {type: string}
                interfaceName: {type: string}
                excludes: {type: array, items: {type: string}}
                stopped: {type: boolean, description: Its node has moved off the daemon. It takes no new allocation.}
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
