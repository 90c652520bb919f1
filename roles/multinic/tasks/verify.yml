---
- name: Verify, and report however that ends
  block:
    - name: Read the manifests
      ansible.builtin.import_tasks: begin.yml
      check_mode: true

    - name: Take the Lease, so that no run is halfway
      multinic.gitops.multinic_verify:
        run: "{{ __multinic_begun.run }}"
        phase: begin
      run_once: true # noqa: run-once[task]
      delegate_to: localhost

    - name: Find the networks and their nodes, changing nothing
      ansible.builtin.import_tasks: plan.yml
      vars:
        __multinic_visit_all: true
      check_mode: true
      diff: false
      changed_when: false

    - name: Discover the CPUs, accelerators and PCIe tree
      multinic.gitops.host_discover:
        run: "{{ __multinic_begun.run }}"
      when: multinic_group in group_names and multinic_transport == 'ansible'
      timeout: "{{ multinic_node_timeout }}"
      ignore_unreachable: true
      ignore_errors: true # noqa: ignore-errors

    - name: Probe every node
      ansible.builtin.import_tasks: probe.yml
  always:
    - name: Report
      multinic.gitops.run_report:
        run: "{{ __multinic_begun.run | default(omit) }}"
        verification: true
        # The plan files are the main job's.
        plan_dir: ""
        fail_on_drift: false
        events: "{{ multinic_events | bool and multinic_verify_record | bool }}"
      run_once: true # noqa: run-once[task]
      delegate_to: localhost
      register: multinic_result
      failed_when: false

    - name: Fail if any part of the verification has
      ansible.builtin.include_tasks: fail.yml
      when: __multinic_fails
      run_once: "{{ not __multinic_fails }}" # noqa: run-once[task]
      vars:
        __multinic_fails: "{{ not multinic_result.summary.succeeded | default(false) }}"
