---
# The first CRD spells out what they all share. Rules across fields are in an admission policy that a run installs.
apiVersion: v1
kind: List
items:
  - &crd
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: npudeviceplugins.deviceplugin.intel.com}
    spec: &group
      group: deviceplugin.intel.com
      scope: Cluster
      names: {kind: NpuDevicePlugin, plural: npudeviceplugins}
      versions:
        - &v1
          name: v1
          served: true
          storage: true
          subresources: {status: {}}
          additionalPrinterColumns:
            - {name: Desired, type: integer, jsonPath: .status.desiredNumberScheduled}
            - {name: Ready, type: integer, jsonPath: .status.numberReady}
            - {name: Hardware, type: string, jsonPath: '.status.conditions[?(@.type=="HardwareFound")].reason'}
            - {name: Node Selector, type: string, jsonPath: .spec.nodeSelector}
            - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
          schema:
            openAPIV3Schema:
              type: object
              properties:
                <<: &envelope
                  apiVersion: &text {type: string}
                  kind: *text
                  metadata: {type: object}
                  status:
                    type: object
                    properties:
                      controlledDaemonSet:
                        type: object
                        properties: {apiVersion: *text, kind: *text, name: *text, namespace: *text, uid: *text,
                                     resourceVersion: *text, fieldPath: *text}
                      desiredNumberScheduled: {type: integer}
                      numberReady: {type: integer}
                      nodeNames: {type: array, items: *text, description: 'The nodes that have a pod, ready or not.'}
                      <<: &run
                        observedGeneration: {type: integer}
                        collectionVersion: *text
                        revision: *text
                        conditions:
                          type: array
                          items:
                            type: object
                            properties: {type: *text, status: *text, reason: *text, message: *text,
                                         lastTransitionTime: *text, observedGeneration: {type: integer}}
                spec:
                  type: object
                  properties:
                    <<: &common
                      image: {type: string, description: 'The plugin, from any registry, with a version or a digest.'}
                      logLevel: {type: integer, minimum: 0}
                      nodeSelector:
                        type: object
                        description: By default, every amd64 node.
                        additionalProperties: {type: string, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'}
                      tolerations:
                        type: array
                        items:
                          type: object
                          properties:
                            key: *text
                            operator: {type: string, enum: ['', Equal, Exists, Lt, Gt]}
                            value: *text
                            effect: {type: string, enum: ['', NoSchedule, PreferNoSchedule, NoExecute]}
                            tolerationSeconds: {type: integer}
                    sharedDevNum: &shares {type: integer, minimum: 1, description: How many containers may use one device.}

  - <<: *crd
    metadata: {name: dlbdeviceplugins.deviceplugin.intel.com}
    spec:
      <<: *group
      names: {kind: DlbDevicePlugin, plural: dlbdeviceplugins}
      versions:
        - <<: *v1
          schema:
            openAPIV3Schema:
              type: object
              properties:
                <<: *envelope
                spec:
                  type: object
                  properties:
                    <<: *common
                    initImage: &init {type: string, description: Prepares the node before the plugin starts.}

  - <<: *crd
    metadata: {name: iaadeviceplugins.deviceplugin.intel.com}
    spec:
      <<: *group
      names: {kind: IaaDevicePlugin, plural: iaadeviceplugins}
      versions:
        - <<: *v1
          schema:
            openAPIV3Schema:
              type: object
              properties:
                <<: *envelope
                spec:
                  type: object
                  properties:
                    <<: *common
                    initImage: *init
                    sharedDevNum: *shares
                    provisioningConfig: &config
                      type: string
                      description: A ConfigMap for the init container, in the DaemonSet's namespace.
                      pattern: '^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$'

  - <<: *crd
    metadata: {name: dsadeviceplugins.deviceplugin.intel.com}
    spec:
      <<: *group
      names: {kind: DsaDevicePlugin, plural: dsadeviceplugins}
      versions:
        - <<: *v1
          schema:
            openAPIV3Schema:
              type: object
              properties:
                <<: *envelope
                spec:
                  type: object
                  properties:
                    <<: *common
                    initImage: *init
                    sharedDevNum: *shares
                    provisioningConfig: *config
                    driver: {type: string, enum: [idxd, vfio-pci]}

  - <<: *crd
    metadata: {name: fpgadeviceplugins.deviceplugin.intel.com}
    spec:
      <<: *group
      names: {kind: FpgaDevicePlugin, plural: fpgadeviceplugins}
      versions:
        - <<: *v1
          schema:
            openAPIV3Schema:
              type: object
              properties:
                <<: *envelope
                spec:
                  type: object
                  properties:
                    <<: *common
                    initImage: *init
                    mode: {type: string, enum: [af, region, regiondevel]}

  - <<: *crd
    metadata: {name: gpudeviceplugins.deviceplugin.intel.com}
    spec:
      <<: *group
      names: {kind: GpuDevicePlugin, plural: gpudeviceplugins}
      versions:
        - <<: *v1
          schema:
            openAPIV3Schema:
              type: object
              properties:
                <<: *envelope
                spec:
                  type: object
                  properties:
                    <<: *common
                    initImage: *init
                    sharedDevNum: *shares
                    preferredAllocationPolicy: {type: string, enum: [balanced, packed, none]}
                    enableMonitoring: {type: boolean}
                    monitoringMode: {type: string, enum: [split, single]}
                    allowIDs: &ids {type: string, description: 'PCI device IDs, such as 0x56c0,0x56c1.'}
                    denyIDs: *ids
                    bypathMode: {type: string, enum: [none, single, all]}

  - <<: *crd
    metadata: {name: qatdeviceplugins.deviceplugin.intel.com}
    spec:
      <<: *group
      names: {kind: QatDevicePlugin, plural: qatdeviceplugins}
      versions:
        - <<: *v1
          schema:
            openAPIV3Schema:
              type: object
              properties:
                <<: *envelope
                spec:
                  type: object
                  properties:
                    <<: *common
                    initImage: *init
                    provisioningConfig: *config
                    dpdkDriver: {type: string, enum: [igb_uio, vfio-pci]}
                    kernelVfDrivers:
                      type: array
                      items: {type: string, enum: [dh895xccvf, c6xxvf, c3xxxvf, d15xxvf, 4xxxvf, 420xxvf, c4xxxvf, 6xxxvf]}
                    maxNumDevices: {type: integer, minimum: 1}
                    preferredAllocationPolicy: {type: string, enum: [balanced, packed]}

  - <<: *crd
    metadata: {name: sgxdeviceplugins.deviceplugin.intel.com}
    spec:
      <<: *group
      names: {kind: SgxDevicePlugin, plural: sgxdeviceplugins}
      versions:
        - <<: *v1
          schema:
            openAPIV3Schema:
              type: object
              properties:
                <<: *envelope
                spec:
                  type: object
                  properties:
                    <<: *common
                    initImage: *init
                    enclaveLimit: *shares
                    provisionLimit: *shares
                    dcapInfraResources: {type: boolean}

  - <<: *crd
    metadata: {name: fpgaregions.fpga.intel.com}
    spec:
      group: fpga.intel.com
      scope: Namespaced
      names: {kind: FpgaRegion, plural: fpgaregions, shortNames: [fpga]}
      versions:
        - &v2
          <<: *v1
          name: v2
          additionalPrinterColumns: [{name: Resource, type: string, jsonPath: .status.resourceName}]
          schema:
            openAPIV3Schema:
              type: object
              required: [spec]
              properties:
                <<: *envelope
                status: &mapped
                  type: object
                  properties:
                    <<: *run
                    resourceName: {type: string, description: What pods get when they ask for this name.}
                spec:
                  type: object
                  required: [interfaceId]
                  properties:
                    interfaceId: &interface {type: string, pattern: '^[0-9a-f]{8,32}$'}

  - <<: *crd
    metadata: {name: acceleratorfunctions.fpga.intel.com}
    spec:
      group: fpga.intel.com
      scope: Namespaced
      names: {kind: AcceleratorFunction, plural: acceleratorfunctions, shortNames: [af]}
      versions:
        - <<: *v2
          schema:
            openAPIV3Schema:
              type: object
              required: [spec]
              properties:
                <<: *envelope
                status: *mapped
                spec:
                  type: object
                  required: [interfaceId, afuId, mode]
                  properties:
                    interfaceId: *interface
                    afuId: {type: string, pattern: '^[0-9a-f]{8,40}$'}
                    mode: {type: string, enum: [af, region]}
