---
- name: Verify the cluster
  hosts: localhost
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Read the Benchmark and its jobs
      kubernetes.core.k8s_info:
        api_version: "{{ item.api_version }}"
        kind: "{{ item.kind }}"
        namespace: default
      loop:
        - {api_version: cpe.cogadvisor.io/v1, kind: Benchmark}
        - {api_version: batch/v1, kind: Job}
      register: found

    - name: Check that two runs have started the first of its eight jobs, and no other
      ansible.builtin.assert:
        that:
          - status.jobCompleted == '0/8'
          - jobs | map(attribute='metadata.name') | list == ['memory-cpeh-' ~ status.hash[0].hash]
          - jobs[0].spec.template.spec.containers[0].command[3:5] == ['--threads=1', '--memory-block-size=64']
      vars:
        status: "{{ found.results[0].resources[0].status }}"
        jobs: "{{ found.results[1].resources }}"
