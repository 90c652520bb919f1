---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: deviceclasses.multinic.fms.io
spec:
  group: multinic.fms.io
  scope: Cluster
  names: {kind: DeviceClass, listKind: DeviceClassList, plural: deviceclasses, singular: deviceclass}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          description: A set of NIC models, by PCI id.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [ids]
              properties:
                ids:
                  type: array
                  items:
                    type: object
                    required: [products, vendor]
                    properties:
                      vendor: {type: string}
                      products: {type: array, items: {type: string}, description: An empty list stands for every product.}
            status: {type: object}
