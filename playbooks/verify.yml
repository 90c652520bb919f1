---
- name: Verify that pods would reach each other on every rail
  hosts: multinic_nodes:localhost
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Probe the networks
      ansible.builtin.import_role:
        name: multinic.gitops.multinic
        tasks_from: verify
