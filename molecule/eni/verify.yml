---
- name: Verify the cluster
  hosts: localhost
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Read the pod's record
      kubernetes.core.k8s_info:
        api_version: network.alibabacloud.com/v1beta1
        kind: PodENI
        namespace: default
        name: web
      register: found

    - name: Check that it is bound, as a member of the node's trunk
      ansible.builtin.assert:
        that:
          - record.status.phase == 'Bind'
          - record.status.instanceID == 'i-cloud-1'
          - record.spec.allocations[0].eni.vSwitchID == 'vsw-a1'
          - record.status.eniInfos[record.spec.allocations[0].eni.id].type == 'Member'
      vars:
        record: "{{ found.resources[0] }}"
