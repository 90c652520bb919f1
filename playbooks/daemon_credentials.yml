---
- name: Prepare to uninstall the Multi-NIC CNI operator from OLM
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Give the daemon its own credentials
      multinic.gitops.multinic_daemon_credentials:
        kubeconfig: "{{ multinic_kubeconfig | default(omit, true) }}"
        context: "{{ multinic_context | default(omit, true) }}"
