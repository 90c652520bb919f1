---
- name: Converge, and report however that ends
  block:
    - name: Begin
      ansible.builtin.import_tasks: begin.yml

    - name: Discover
      ansible.builtin.import_tasks: discover.yml

    - name: Plan, and converge unless hosts are left to configure
      multinic.gitops.multinic_plan:
        run: "{{ __multinic_begun.run }}"
        publish: true
      run_once: true # noqa: run-once[task]
      delegate_to: localhost
      register: __multinic_planned

    - name: Roll out to those hosts, and publish
      ansible.builtin.include_tasks: batch.yml
      # With nothing to include, one host can find that out for all.
      run_once: "{{ not __multinic_planned.batches }}" # noqa: run-once[task]
      loop: "{{ range(__multinic_planned.batches | length) | list }}"
      loop_control:
        loop_var: __multinic_batch
        label: batch {{ __multinic_batch + 1 }}
  always:
    - name: Report
      ansible.builtin.import_tasks: report.yml
