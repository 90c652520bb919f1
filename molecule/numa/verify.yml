---
- name: Verify the cluster
  hosts: localhost
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Read the exporter's DaemonSet
      kubernetes.core.k8s_info:
        kind: DaemonSet
        namespace: openshift-numaresources
        name: numaresourcesoperator-worker
      register: exporter

    - name: Read the scheduler's resource
      kubernetes.core.k8s_info:
        api_version: nodetopology.openshift.io/v1
        kind: NUMAResourcesScheduler
      register: scheduler

    - name: Check that both follow the manifests
      ansible.builtin.assert:
        that:
          - "'--sleep-interval=5s' in exporter.resources[0].spec.template.spec.containers[0].args"
          - scheduler.resources[0].status.deployment.name == 'secondary-scheduler'
          - scheduler.resources[0].status.platform is match('Kubernetes 1[.]')
