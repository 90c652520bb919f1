---
# Copy this to the root of your repository. AWX runs only playbooks that are in the project.
- name: Converge the multi-NIC networks
  ansible.builtin.import_playbook: multinic.gitops.multinic
