---
- name: Work under the Lease, so that no run is halfway
  module_defaults:
    multinic.gitops.run_begin: &credentials
      kubeconfig: "{{ multinic_kubeconfig or omit }}"
      context: "{{ multinic_context or omit }}"
    multinic.gitops.multinic_backup: *credentials
  block:
    - name: Take the Lease
      multinic.gitops.run_begin:
        lease_namespace: "{{ multinic_lease_namespace }}"
        lease_wait: "{{ multinic_lease_wait }}"
      register: __multinic_begun

    - name: Save or restore
      multinic.gitops.multinic_backup:
        run: "{{ __multinic_begun.run }}"
        operation: "{{ __multinic_operation }}"
        state_dir: "{{ multinic_state_dir | default('') }}"
        manifests: "{{ multinic_manifests }}"
        other_cluster: "{{ multinic_restore_other_cluster | default(false) }}"

    - name: Report
      multinic.gitops.run_report:
        run: "{{ __multinic_begun.run }}"
      register: multinic_result
