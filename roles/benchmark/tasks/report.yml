---
- name: Report, and hand on the result even if it is a failure
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  block:
    - name: Report
      multinic.gitops.run_report:
        kubeconfig: "{{ benchmark_kubeconfig or omit }}"
        context: "{{ benchmark_context or omit }}"
        role: benchmark
        run: "{{ __benchmark_begun.run | default(omit) }}"
        lease_namespace: "{{ benchmark_lease_namespace }}"
        plan_dir: "{{ benchmark_plan_dir }}"
        fail_on_drift: "{{ benchmark_fail_on_drift }}"
        metrics_dir: "{{ benchmark_metrics_dir }}"
        pushgateway: "{{ benchmark_pushgateway }}"
        events: "{{ benchmark_events }}"
      register: benchmark_result
  always:
    - name: Hand the result to the workflow
      ansible.builtin.set_stats:
        data:
          benchmark_summary: "{{ benchmark_result.summary | default({'succeeded': false}) }}"
        aggregate: false
