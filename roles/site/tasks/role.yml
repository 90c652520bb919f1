---
- name: Run the role, and go on if it fails
  block:
    - name: Run {{ __site_role }}
      ansible.builtin.include_role:
        name: multinic.gitops.{{ __site_role }}
      vars:
        __site_run: "{{ __site_found.run | default('') }}"
        multinic_manifests: "{{ __site_found.manifests.multinic }}"
        device_plugins_manifests: "{{ __site_found.manifests.device_plugins }}"
        numa_manifests: "{{ __site_found.manifests.numa }}"
        eni_manifests: "{{ __site_found.manifests.eni }}"
        benchmark_manifests: "{{ __site_found.manifests.benchmark }}"
  rescue:
    - name: Note the failure
      ansible.builtin.set_fact:
        __site_failed: "{{ __site_failed | default([]) + [__site_role] }}"
      run_once: true # noqa: run-once[task]
