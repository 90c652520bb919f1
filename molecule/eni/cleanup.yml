---
- name: Leave the lab as the other scenarios expect it
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Remove the pod and the node
      ansible.builtin.command: kubectl delete pod/web node/cloud-1 --force --ignore-not-found
      changed_when: true

    - name: End the stand-in
      ansible.builtin.file:
        path: /run/lab/cloud
        state: absent
