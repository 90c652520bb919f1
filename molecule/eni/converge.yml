---
- name: Give the pod its interface
  hosts: localhost
  gather_facts: false
  vars_files: [/run/lab/cloud/variables.json]
  roles:
    - multinic.gitops.eni
