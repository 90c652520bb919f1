---
- name: Converge every role that has intent
  hosts: multinic_nodes:localhost
  gather_facts: false
  strategy: ansible.builtin.linear
  roles:
    - multinic.gitops.site
