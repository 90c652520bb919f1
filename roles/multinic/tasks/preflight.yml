---
- name: Look at the cluster and the nodes
  block:
    - name: Read the manifests
      ansible.builtin.import_tasks: begin.yml
      check_mode: true

    - name: Find the networks and their nodes, changing nothing
      ansible.builtin.import_tasks: plan.yml
      check_mode: true
      diff: false
      changed_when: false
      vars:
        multinic_quick: false

    - name: List the CNI plugins
      multinic.gitops.cni_info:
        bin_dirs: "{{ [multinic_cni_bin_dir] if multinic_cni_bin_dir else omit }}"
      when: multinic_group in group_names and multinic_transport == 'ansible'
      register: __multinic_cni
      ignore_unreachable: true
      ignore_errors: true # noqa: ignore-errors
  always:
    # A plan that has failed may have lacked a permission, and this names them all.
    - name: Name what is missing
      multinic.gitops.multinic_preflight:
        run: "{{ __multinic_begun.run }}"
        registered: __multinic_cni
      when: __multinic_begun.run is defined
      run_once: true # noqa: run-once[task]
      delegate_to: localhost

    - name: Report
      ansible.builtin.import_tasks: summary.yml
