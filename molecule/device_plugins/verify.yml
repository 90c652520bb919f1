---
- name: Verify the cluster
  hosts: localhost
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Read the GPU plugin and its DaemonSet
      kubernetes.core.k8s_info:
        api_version: "{{ item.api_version }}"
        kind: "{{ item.kind }}"
      loop:
        - {api_version: deviceplugin.intel.com/v1, kind: GpuDevicePlugin}
        - {api_version: apps/v1, kind: DaemonSet}
      register: found

    - name: Check the arguments, and that the status admits that the lab has no GPU
      ansible.builtin.assert:
        that:
          - daemon_set.spec.template.spec.containers[0].args | join(' ') == '-v 0 -shared-dev-num 4 -allocation-policy balanced'
          - (status.conditions | items2dict('type', 'reason')).HardwareFound == 'NoMatchingNode'
      vars:
        status: "{{ found.results[0].resources[0].status }}"
        daemon_set: "{{ found.results[1].resources | selectattr('metadata.uid', '==', status.controlledDaemonSet.uid) | first }}"

    - name: Have the API server complete a pod, as the filter does
      kubernetes.core.k8s:
        definition: "{{ pod }}"
      check_mode: true
      register: admitted
      failed_when: admitted.result.spec.containers[0].env != filtered.spec.containers[0].env
      vars:
        mappings: "{{ lookup('file', '../../examples/device_plugins/accelerators.yml') | from_yaml_all }}"
        filtered: "{{ pod | multinic.gitops.mutate_device_pods(mappings) }}"
        pod:
          apiVersion: v1
          kind: Pod
          metadata: {name: compress, namespace: default}
          spec:
            containers: [{name: main, image: compress, resources: {limits: {fpga.intel.com/compress: 1}}}]
