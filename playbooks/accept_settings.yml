---
# For the Jobs in deploy/, after update_schedule and the run. ansible-playbook stops at the first playbook that fails.
- name: Give the schedule the settings with which a sync's Job has succeeded
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Give the CronJobs the settings
      multinic.gitops.schedule_update:
        namespace: "{{ lookup('ansible.builtin.env', 'JOB_NAMESPACE', default=undef()) }}"
        job: "{{ lookup('ansible.builtin.env', 'JOB_NAME', default=undef()) }}"
        cron_job: "{{ lookup('ansible.builtin.env', 'CRON_JOB_NAME', default=undef()) }}"
        verify_cron_job: "{{ lookup('ansible.builtin.env', 'VERIFY_CRON_JOB_NAME') }}"
        settings: "{{ __schedule.settings | string }}"
