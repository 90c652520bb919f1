---
- name: Restore the ledgers, facts and networks that the cluster has lost
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Restore
      ansible.builtin.import_role:
        name: multinic.gitops.multinic
        tasks_from: backup
      vars:
        __multinic_operation: restore
