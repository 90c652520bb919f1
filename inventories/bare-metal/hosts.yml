---
# A bare-metal GPU cluster, reached over SSH. Copy this directory, and run from it:
#   ansible-playbook multinic.gitops.multinic -i hosts.yml
all:
  vars:
    multinic_manifests: [networks]
    multinic_source: bare-metal
    # A change that fails on one quarter of the nodes does not reach the rest.
    multinic_batch_size: 25%
    # The storage and management networks, which no pod subnet may overlap.
    multinic_reserved_ranges: [10.200.0.0/16]

multinic_nodes:
  hosts:
    gpu-[01:04]:
  vars:
    ansible_become: true
    ansible_pipelining: true
