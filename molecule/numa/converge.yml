---
- name: Run the numa role
  ansible.builtin.import_playbook: multinic.gitops.numa
