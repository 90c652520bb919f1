---
- name: Render every object and node file, with no cluster
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Render
      multinic.gitops.render:
        dest: "{{ render_dir | default('') }}"
        state_dir: "{{ multinic_state_dir | default(omit) }}"
