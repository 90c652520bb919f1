---
- name: Converge NUMA-aware scheduling
  hosts: multinic_nodes:localhost
  gather_facts: false
  strategy: ansible.builtin.linear
  roles:
    - multinic.gitops.numa
