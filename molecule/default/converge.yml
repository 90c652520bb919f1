---
- name: Run the main job
  ansible.builtin.import_playbook: multinic.gitops.multinic
