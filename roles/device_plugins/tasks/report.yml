---
- name: Report, and hand on the result even if it is a failure
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  block:
    - name: Report
      multinic.gitops.run_report:
        kubeconfig: "{{ device_plugins_kubeconfig or omit }}"
        context: "{{ device_plugins_context or omit }}"
        role: device_plugins
        run: "{{ __device_plugins_begun.run | default(omit) }}"
        lease_namespace: "{{ device_plugins_lease_namespace }}"
        plan_dir: "{{ device_plugins_plan_dir }}"
        fail_on_drift: "{{ device_plugins_fail_on_drift }}"
        metrics_dir: "{{ device_plugins_metrics_dir }}"
        pushgateway: "{{ device_plugins_pushgateway }}"
        events: "{{ device_plugins_events }}"
      register: device_plugins_result
  always:
    - name: Hand the result to the workflow
      ansible.builtin.set_stats:
        data:
          device_plugins_summary: "{{ device_plugins_result.summary | default({'succeeded': false}) }}"
        aggregate: false
