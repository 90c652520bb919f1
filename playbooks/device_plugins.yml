---
- name: Converge the device plugins
  hosts: multinic_nodes:localhost
  gather_facts: false
  strategy: ansible.builtin.linear
  roles:
    - multinic.gitops.device_plugins
