---
- name: Take the Lease
  multinic.gitops.run_begin:
    manifests: []
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  register: __multinic_begun

- name: Learn the cabling, and report however that ends
  block:
    - name: Discover the NICs and their switches
      multinic.gitops.multinic_discover:
        run: "{{ __multinic_begun.run }}"
        lldp_seconds: "{{ multinic_lldp_wait }}"
      when:
        - multinic_group in group_names
        - multinic_transport == 'ansible' or (multinic_transport == 'daemon' and not multinic_pod_image)
      timeout: "{{ multinic_node_timeout }}"
      ignore_unreachable: true
      ignore_errors: true # noqa: ignore-errors

    - name: Judge the cabling, and label the Nodes
      multinic.gitops.multinic_topology:
        run: "{{ __multinic_begun.run }}"
      run_once: true # noqa: run-once[task]
      delegate_to: localhost
  always:
    - name: Report
      ansible.builtin.import_tasks: summary.yml
