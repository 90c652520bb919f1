---
# It needs no node. The group is here so that a run under --limit is not skipped.
- name: Run the benchmarks
  hosts: multinic_nodes:localhost
  gather_facts: false
  strategy: ansible.builtin.linear
  roles:
    - multinic.gitops.benchmark
