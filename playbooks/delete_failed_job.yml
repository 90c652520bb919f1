---
# For the CronJobs in deploy/, which name the Job in their environment. Argo CD makes a deleted Job again.
- name: Delete the Job of an Argo CD sync if it has failed
  hosts: localhost
  gather_facts: false
  vars:
    ansible_remote_tmp: /tmp/ansible-modules
    # Not status.failed, which counts pods: a Job may run out of time without having had one.
    __conditions: >-
      {{ __job.resources[0].status.conditions | default([])
         | selectattr('status', 'eq', 'True') | map(attribute='type') | list }}
  module_defaults:
    group/kubernetes.core.k8s:
      api_version: batch/v1
      kind: Job
      name: "{{ lookup('ansible.builtin.env', 'JOB_NAME', default=undef()) }}"
      namespace: "{{ lookup('ansible.builtin.env', 'JOB_NAMESPACE', default=undef()) }}"
  tasks:
    - name: Read the Job
      kubernetes.core.k8s_info:
      register: __job

    # Otherwise the schedule would pass for good on outdated settings. Helm never makes a Job again by itself.
    - name: Check that a Job is going to try the new settings
      ansible.builtin.fail:
        msg: >-
          This run has used earlier settings, and no Job is going to try the present ones. Mend what the Job
          {{ lookup('ansible.builtin.env', 'JOB_NAME') }} reports, if it has failed. Then sync, upgrade with Helm's
          hooks, or delete the CronJobs and apply them again with kubectl.
      when:
        - __schedule_has_earlier_settings | default(false)
        - >-
          not __job.resources or 'Complete' in __conditions
          or ('Failed' in __conditions
              and 'argocd.argoproj.io/tracking-id' not in __job.resources[0].metadata.annotations | default({}))

    - name: Delete the failed Job
      kubernetes.core.k8s:
        state: absent
        delete_options:
          propagationPolicy: Background
          preconditions:
            uid: "{{ __job.resources[0].metadata.uid }}"
      when: "'Failed' in __conditions"
