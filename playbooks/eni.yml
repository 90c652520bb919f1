---
- name: Give pods their cloud network interfaces
  hosts: multinic_nodes:localhost
  gather_facts: false
  strategy: ansible.builtin.linear
  roles:
    - multinic.gitops.eni
