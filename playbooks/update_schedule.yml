---
# For the Jobs in deploy/, which name themselves, their CronJobs and their settings in their environment.
- name: Give the schedule the image with which a sync's Job has started
  hosts: localhost
  gather_facts: false
  tasks:
    # The kubelet replaces the file when the next commit comes, which may be during the run.
    - name: Note the settings with which the run starts
      ansible.builtin.set_fact:
        __schedule_settings: "{{ lookup('ansible.builtin.file', __file, rstrip=false) if __file is file else '' }}"
      vars:
        __file: "{{ lookup('ansible.builtin.env', 'SETTINGS_FILE') }}"

    - name: Update the CronJobs
      multinic.gitops.schedule_update:
        namespace: "{{ lookup('ansible.builtin.env', 'JOB_NAMESPACE', default=undef()) }}"
        job: "{{ lookup('ansible.builtin.env', 'JOB_NAME', default=undef()) }}"
        cron_job: "{{ lookup('ansible.builtin.env', 'CRON_JOB_NAME', default=undef()) }}"
        verify_cron_job: "{{ lookup('ansible.builtin.env', 'VERIFY_CRON_JOB_NAME') }}"
