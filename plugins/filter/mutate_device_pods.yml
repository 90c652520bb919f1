---
DOCUMENTATION:
  name: mutate_device_pods
  short_description: Complete the pods that ask for SGX or an FPGA
  version_added: 0.1.0
  description:
    - Makes the change that the admission policies of the C(device_plugins) role make, for clusters without them.
    - It finds pods and pod templates at any depth. All else is returned as it is, and a second pass changes nothing.
    - It fails on a pod that admission would refuse.
  positional: mappings, namespace
  options:
    _input:
      description: A manifest, or a list of them.
      type: raw
      required: true
    mappings:
      description: AcceleratorFunctions and FpgaRegions. Objects of other kinds are skipped.
      type: list
      elements: dict
    namespace:
      description: The namespace of manifests and mappings that name none.
      type: str
      default: default

EXAMPLES: |
  - name: Translate a mapping's name
    ansible.builtin.assert:
      that:
        - mutated.spec.containers[0].resources.limits | list == ['fpga.intel.com/region-0123abcd']
    vars:
      region:
        apiVersion: fpga.intel.com/v2
        kind: FpgaRegion
        metadata: {name: board}
        spec: {interfaceId: 0123abcd}
      pod:
        apiVersion: v1
        kind: Pod
        metadata: {name: flash}
        spec:
          containers: [{name: main, image: flash, resources: {limits: {fpga.intel.com/board: 1}}}]
      mutated: "{{ pod | multinic.gitops.mutate_device_pods([region]) }}"

RETURN:
  _value:
    description: The manifests, in the shape that they were given.
    type: raw
