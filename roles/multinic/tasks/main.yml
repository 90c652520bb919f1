---
- name: Converge, and report however that ends
  block:
    - name: Discover and plan
      ansible.builtin.import_tasks: plan.yml

    - name: Roll out to the nodes that differ
      ansible.builtin.include_tasks: batch.yml
      # With nothing to include, one host can find that out for all.
      run_once: "{{ not __multinic_planned.batches }}" # noqa: run-once[task]
      loop: "{{ range(__multinic_planned.batches | length) | list }}"
      loop_control:
        loop_var: __multinic_batch
        label: batch {{ __multinic_batch + 1 }}

    - name: Publish the NADs and the status, and prune
      multinic.gitops.multinic_publish:
        run: "{{ __multinic_begun.run }}"
      run_once: true # noqa: run-once[task]
      delegate_to: localhost
  always:
    - name: Report
      ansible.builtin.import_tasks: report.yml
