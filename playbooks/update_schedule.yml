---
# For the Jobs in deploy/, which name themselves, their CronJobs and their settings in their environment.
- name: Give the schedule the image with which a sync's Job has started
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Update the CronJobs
      multinic.gitops.schedule_update:
        namespace: "{{ lookup('ansible.builtin.env', 'JOB_NAMESPACE', default=undef()) }}"
        job: "{{ lookup('ansible.builtin.env', 'JOB_NAME', default=undef()) }}"
        cron_job: "{{ lookup('ansible.builtin.env', 'CRON_JOB_NAME', default=undef()) }}"
        verify_cron_job: "{{ lookup('ansible.builtin.env', 'VERIFY_CRON_JOB_NAME') }}"
        # Read before the run: the kubelet replaces the file when the next commit comes.
        settings_file: "{{ lookup('ansible.builtin.env', 'SETTINGS_FILE') }}"
      register: __schedule
