---
- name: Save the ledgers, the facts and the networks as files
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Save
      ansible.builtin.import_role:
        name: multinic.gitops.multinic
        tasks_from: backup
      vars:
        __multinic_operation: save
