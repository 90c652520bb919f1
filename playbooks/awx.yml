---
# Needs the collection awx.awx, and CONTROLLER_HOST and CONTROLLER_OAUTH_TOKEN. docs/how-to/awx.md has the variables.
- name: Set up AWX to run the main job
  hosts: localhost
  gather_facts: false
  vars:
    __name: "{{ multinic_awx_name | default('multinic') }}"
    __organization: "{{ multinic_awx_organization | default('Default') }}"
    __minutes:
      quick: "{{ multinic_awx_quick_minutes | default(5) }}"
      full: "{{ multinic_awx_full_minutes | default(60) }}"
  tasks:
    # Ansible prints a failure's own message several times.
    - name: Check the variables
      ansible.builtin.debug:
        msg: "{{ item.fix }}"
      when: not item.holds
      register: __wrong
      loop:
        - holds: "{{ multinic_awx_repository | default('') is truthy }}"
          fix: Set multinic_awx_repository to the Git URL of your inventory and manifests.
        - holds: "{{ multinic_awx_image | default('') is truthy }}"
          fix: Set multinic_awx_image to the execution environment built from deploy/awx.
        - holds: "{{ multinic_awx_cluster_credential | default('') is truthy }}"
          fix: Set multinic_awx_cluster_credential to the name of a Kubernetes bearer token credential in AWX.
        - holds: "{{ __minutes.values() | map('string') | reject('match', '[1-9][0-9]*$') | list == [] }}"
          fix: Set multinic_awx_quick_minutes and multinic_awx_full_minutes to whole numbers above 0.
      loop_control:
        label: variable

    - name: Fail if any is wrong
      ansible.builtin.fail:
        msg: Some variables are missing or wrong, as listed above.
      when: __wrong is not skipped

    - name: Register the execution environment
      awx.awx.execution_environment:
        name: "{{ __name }}"
        organization: "{{ __organization }}"
        image: "{{ multinic_awx_image }}"
        credential: "{{ multinic_awx_registry_credential | default(omit) }}"

    - name: Create the project
      awx.awx.project:
        name: "{{ __name }}"
        organization: "{{ __organization }}"
        scm_type: git
        scm_url: "{{ multinic_awx_repository }}"
        scm_branch: "{{ multinic_awx_branch | default('') }}"
        credential: "{{ multinic_awx_git_credential | default(omit) }}"
        scm_update_on_launch: true

    - name: Create the inventory
      awx.awx.inventory:
        name: "{{ __name }}"
        organization: "{{ __organization }}"
      register: __inventory

    - name: Fill the inventory from the project
      awx.awx.inventory_source:
        name: "{{ __name }}"
        organization: "{{ __organization }}"
        inventory: "{{ __name }}"
        source: scm
        source_project: "{{ __name }}"
        source_path: "{{ multinic_awx_inventory_file | default('hosts.yml') }}"
        execution_environment: "{{ __name }}"
        # For an inventory that lists the cluster's Nodes.
        credential: "{{ multinic_awx_cluster_credential }}"
        overwrite: true
        overwrite_vars: true
        update_on_launch: true
        # Whatever overwrite_vars says, AWX keeps a variable of `all` that Git no longer has. The plugin gives it none.
        source_vars:
          ANSIBLE_INVENTORY_ENABLED: multinic.gitops.awx_import
          ANSIBLE_VARS_ENABLED: ""

    - name: Read the variables that AWX holds for the whole inventory
      ansible.builtin.set_fact:
        __stored: "{{ lookup('awx.awx.controller_api', 'inventories/' ~ __inventory.id).variables | from_yaml }}"
      when: __inventory.id is defined

    - name: Leave Git as the only source of variables
      when: __stored | default(none) is truthy and not ansible_check_mode
      block:
        # First, so that a job which starts meanwhile has Git's variables, and a failed import takes nothing away.
        - name: Import the inventory
          awx.awx.inventory_source_update:
            name: "{{ __name }}"
            organization: "{{ __organization }}"
            inventory: "{{ __inventory.id }}"
            wait: true
            timeout: "{{ multinic_awx_timeout | default(1800) }}"

        - name: Keep the inventory's variables in a group without hosts
          awx.awx.group:
            name: multinic_former_variables_{{ now(utc=true, fmt='%Y%m%d_%H%M%S') }}
            description: The inventory's own variables, which no longer count. Put those that you need in Git.
            inventory: "{{ __inventory.id }}"
            variables: "{{ __stored }}"

        - name: Empty the inventory's variables
          awx.awx.inventory:
            name: "{{ __name }}"
            organization: "{{ __organization }}"
            variables: {}

    - name: Create the job templates
      awx.awx.job_template:
        name: "{{ __name }} {{ item.key }}"
        organization: "{{ __organization }}"
        job_type: "{{ item.value }}"
        diff_mode: "{{ item.key == 'plan' }}"
        project: "{{ __name }}"
        playbook: "{{ multinic_awx_playbook | default('multinic.yml') }}"
        inventory: "{{ __name }}"
        execution_environment: "{{ __name }}"
        credentials: "{{ [multinic_awx_cluster_credential, multinic_awx_machine_credential | default('')] | select }}"
        forks: "{{ multinic_awx_forks | default(50) }}"
        timeout: "{{ multinic_awx_timeout | default(1800) }}"
        # Runs take turns on the Lease, so neither would be faster.
        job_slice_count: 1
        allow_simultaneous: false
        # For the schedules' mode, and a brake's override.
        ask_variables_on_launch: true
      loop: "{{ {'plan': 'check', 'apply': 'run'} | dict2items }}"

    - name: Schedule the quick and the full runs
      awx.awx.schedule:
        name: "{{ __name }} {{ item.key }}"
        organization: "{{ __organization }}"
        unified_job_template: "{{ __name }} apply"
        # A fixed start, so that running this again changes nothing.
        rrule: DTSTART:20260101T000000Z RRULE:FREQ=MINUTELY;INTERVAL={{ item.value }}
        extra_data:
          multinic_quick: "{{ item.key == 'quick' }}"
      loop: "{{ __minutes | dict2items }}"
