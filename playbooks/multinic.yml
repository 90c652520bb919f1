---
# One play: a separate one for localhost would be skipped under --limit, or once every node had failed.
- name: Converge the multi-NIC networks
  hosts: multinic_nodes:localhost
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Converge
      ansible.builtin.import_role:
        name: multinic.gitops.multinic
        # The role checks its variables itself, once. Ansible would start a worker for that on every host.
        rolespec_validate: false
