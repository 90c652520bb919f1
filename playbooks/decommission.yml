---
- name: Decommission or replace nodes
  hosts: multinic_nodes:localhost
  gather_facts: false
  strategy: ansible.builtin.linear
  vars:
    multinic_linger: 0
  tasks:
    - name: Fail unless a node is named
      when: not __decommission_is_named
      vars:
        __decommission_is_named: >-
          {{ [multinic_decommission_nodes | default([]), multinic_replace_nodes | default({}),
          multinic_release_nodes | default([])] is any }}
      block:
        # Ansible prints a failure's own message twice.
        - name: Say what is missing
          ansible.builtin.debug:
            msg: Name the nodes in multinic_decommission_nodes, multinic_replace_nodes or multinic_release_nodes.
          run_once: true # noqa: run-once[task]
          delegate_to: localhost

        - name: Fail
          ansible.builtin.include_role:
            name: multinic.gitops.site
            tasks_from: fail
          run_once: "{{ __decommission_is_named }}" # noqa: run-once[task]
          vars:
            __site_error: The run has 1 failure, listed above.

    - name: Clean the nodes and free their blocks
      ansible.builtin.include_role:
        name: multinic.gitops.multinic

    # Blocks pass to a successor only once the first run has confirmed that they are free.
    - name: Configure the successors
      ansible.builtin.include_role:
        name: multinic.gitops.multinic
      when: multinic_replace_nodes | default({}) | length > 0 and not ansible_check_mode

    # And a successor's own blocks are free only once a further run has seen its new files.
    - name: Free the successors' earlier blocks
      ansible.builtin.include_role:
        name: multinic.gitops.multinic
      when: multinic_replace_nodes | default({}) | length > 0 and not ansible_check_mode
