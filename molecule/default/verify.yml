---
- name: Verify the cluster
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Read the network
      kubernetes.core.k8s_info:
        api_version: multinic.fms.io/v1
        kind: MultiNicNetwork
        name: train
      register: network
      vars:
        ansible_python_interpreter: "{{ ansible_playbook_python }}"

    - name: Check that it is ready on every node
      ansible.builtin.assert:
        that:
          - network.resources[0].status.readyNodes == '3/3'
          - network.resources[0].status.podAnnotation == 'train-0@net1-0,train-1@net1-1'

    - name: Read the Nodes that pods of the network can go to
      kubernetes.core.k8s_info:
        kind: Node
        label_selectors: [ready.multinic.fms.io/train-0=true, ready.multinic.fms.io/train-1=true]
      register: ready
      failed_when: ready.resources | length != 3
      vars:
        ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Verify the nodes
  hosts: multinic_nodes
  gather_facts: false
  tasks:
    - name: Discover the NICs
      multinic.gitops.nic_facts:
        conf_dir: "{{ multinic_cni_conf_dir }}"

    - name: Read the second rail's file
      ansible.builtin.slurp:
        src: "{{ multinic_cni_conf_dir }}/train-1.conflist"
      register: conflist

    - name: Check that it names this node's NIC on that rail
      ansible.builtin.assert:
        that: (conflist.content | b64decode | from_json).plugins[0].master == nic.interfaceName
      vars:
        nic: "{{ ansible_facts.multinic_node.interfaces | selectattr('netAddress', '==', '10.0.2.0/24') | first }}"
