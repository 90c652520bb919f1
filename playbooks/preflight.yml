---
- name: Name what is missing before the main job can work
  hosts: multinic_nodes:localhost
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Check
      ansible.builtin.import_role:
        name: multinic.gitops.multinic
        tasks_from: preflight
