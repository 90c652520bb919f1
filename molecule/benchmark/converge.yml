---
- name: Run the role
  ansible.builtin.import_playbook: multinic.gitops.benchmark
