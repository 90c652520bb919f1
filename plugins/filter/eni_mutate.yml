---
DOCUMENTATION:
  name: eni_mutate
  short_description: Give pods and workloads what Terway's webhook would
  version_added: 0.1.0
  description:
    - Writes the network annotations, the request for interfaces and the zone affinity, as the eni role's admission
      policy does. Unlike the policy, it reads the JSON of C(pod-networks) and C(pod-networks-request).
    - Other objects pass unchanged, and so does what it has changed before.
  positional: context
  options:
    _input:
      description: A Pod, a CronJob or any workload with C(spec.template), or a list of objects.
      type: raw
      required: true
    context:
      description:
        - PodNetworkings, Namespaces, PodENIs and the ConfigMap C(kube-system/eni-config).
        - Those in the input count as well.
      type: list
      elements: dict
    vswitch_zones:
      description: The zone of each vSwitch that is in neither a PodNetworking's status nor eni-config.
      type: dict
    namespace:
      description: The namespace of objects that name none.
      type: str
      default: default
    trunk:
      description: As the role's C(eni_trunk).
      type: bool
      default: true
    ipam_type:
      description: As the role's C(eni_ipam_type).
      type: str
      default: default
    inject_resources:
      description: As the role's C(eni_inject_resources).
      type: bool
      default: true
    stateful_kinds:
      description: As the role's C(eni_stateful_kinds).
      type: list
      elements: str

EXAMPLES: |
  - name: Resolve a pod's request for a network
    ansible.builtin.assert:
      that:
        - mutated.spec.containers[0].resources.limits['aliyun/member-eni'] == '1'
    vars:
      networking:
        apiVersion: network.alibabacloud.com/v1beta1
        kind: PodNetworking
        metadata: {name: front}
        spec: {vSwitchOptions: [vsw-a1], securityGroupIDs: [sg-1]}
      pod:
        apiVersion: v1
        kind: Pod
        metadata:
          name: web
          annotations:
            k8s.aliyun.com/pod-networks-request: '[{"interfaceName": "eth0", "network": "front"}]'
        spec:
          containers: [{name: web, image: web}]
      mutated: "{{ pod | multinic.gitops.eni_mutate([networking], vswitch_zones={'vsw-a1': 'zone-a'}) }}"

RETURN:
  _value:
    description: The input, in the same shape.
    type: raw
