---
- name: Start the stand-in for the cloud, with a node and a pod on it
  hosts: localhost
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Start the stand-in
      ansible.builtin.command:
        cmd: "{{ ansible_playbook_python }} -m lab.cloud /run/lab/cloud"
        chdir: "{{ playbook_dir }}/../.."
      async: 900
      poll: 0
      changed_when: true
      vars:
        ansible_async_dir: /run/lab/async

    - name: Wait for it
      ansible.builtin.wait_for:
        path: /run/lab/cloud/variables.json
        timeout: 120

    - name: Register the node, and schedule a pod
      kubernetes.core.k8s:
        definition:
          - "{{ lookup('file', '/run/lab/cloud/node.json') | from_json | combine({'apiVersion': 'v1', 'kind': 'Node'}) }}"
          - apiVersion: v1
            kind: Pod
            metadata:
              name: web
              namespace: default
              annotations: {k8s.aliyun.com/pod-eni: "true", k8s.aliyun.com/pod-networking: web}
            spec:
              nodeName: cloud-1
              containers: [{name: main, image: none}]
