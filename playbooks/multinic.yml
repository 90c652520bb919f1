---
# One play: a separate one for localhost would be skipped under --limit, or once every node had failed.
- name: Converge the multi-NIC networks
  hosts: multinic_nodes:localhost
  gather_facts: false
  strategy: ansible.builtin.linear
  roles:
    - multinic.gitops.multinic
