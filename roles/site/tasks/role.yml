---
- name: Run the role, and go on if it fails
  block:
    # A role whose variables Ansible refuses makes no report.
    - name: Count it as failed until it reports
      ansible.builtin.set_stats:
        data: "{{ {__site_role ~ '_summary': {'succeeded': false} } }}"
        aggregate: false
      run_once: true # noqa: run-once[task]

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

    # A failed task would take every host but one out of the play, so the role leaves that to the last task here.
    - name: Note a failure in its report
      ansible.builtin.set_fact:
        __site_failed: "{{ __site_failed + [__site_role] }}"
      when: not lookup('ansible.builtin.vars', __site_role ~ '_result').summary.succeeded | default(false)
      run_once: true # noqa: run-once[task]
  rescue:
    - name: Note the failure
      ansible.builtin.set_fact:
        __site_failed: "{{ __site_failed + [__site_role] }}"
      run_once: true # noqa: run-once[task]
