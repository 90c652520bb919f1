---
- name: Converge, and report however that ends
  block:
    - name: Read the manifests and take the Lease
      multinic.gitops.run_begin:
        role: benchmark
        kubeconfig: "{{ benchmark_kubeconfig or omit }}"
        context: "{{ benchmark_context or omit }}"
        manifests: "{{ benchmark_manifests }}"
        source: "{{ benchmark_source }}"
        revision: "{{ benchmark_revision or awx_project_revision | default(omit) }}"
        lease_namespace: "{{ benchmark_lease_namespace }}"
        lease_wait: "{{ benchmark_lease_wait }}"
      run_once: true # noqa: run-once[task]
      delegate_to: localhost
      register: __benchmark_begun

    - name: Harvest finished jobs and start the next, while there is time
      multinic.gitops.benchmark_converge:
        kubeconfig: "{{ benchmark_kubeconfig or omit }}"
        context: "{{ benchmark_context or omit }}"
        run: "{{ __benchmark_begun.run }}"
        linger: "{{ benchmark_linger }}"
        max_jobs: "{{ benchmark_max_jobs }}"
        job_timeout: "{{ benchmark_job_timeout }}"
        allowed_namespaces: "{{ benchmark_allowed_namespaces }}"
        search_space: "{{ benchmark_search_space }}"
        output_dir: "{{ benchmark_output_dir }}"
        cluster_id: "{{ benchmark_cluster_id }}"
        log_dir: "{{ benchmark_log_dir }}"
        log_s3: "{{ benchmark_log_s3 }}"
        max_prune_percent: "{{ benchmark_max_prune_percent }}"
        allow_empty_manifests: "{{ benchmark_allow_empty_manifests }}"
      run_once: true # noqa: run-once[task]
      delegate_to: localhost
  always:
    - name: Report
      ansible.builtin.import_tasks: report.yml
