---
- name: Propose MultiNicNetworks that fit the inventory
  hosts: multinic_nodes:localhost
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Discover the NICs and GPUs
      multinic.gitops.nic_facts:
        sysfs: /sys
        lldp_seconds: "{{ multinic_lldp_wait | default(35) }}"
        lldp_only_bare: true
      when: "'multinic_nodes' in group_names"
      ignore_unreachable: true

    - name: Propose a network
      multinic.gitops.multinic_propose:
        name: "{{ multinic_proposal_name | default(omit) }}"
        dest: "{{ multinic_proposal_file | default(omit) }}"
      run_once: true # noqa: run-once[task]
      delegate_to: localhost
      register: __proposal
      failed_when: false

    - name: Fail if that has
      ansible.builtin.include_role:
        name: multinic.gitops.site
        tasks_from: fail
      when: __proposal.msg is defined
      run_once: "{{ __proposal.msg is undefined }}" # noqa: run-once[task]
      vars:
        __site_error: "{{ __proposal.msg }}"
