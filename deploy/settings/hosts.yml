---
# The inventory of every runner in the cluster. An overlay replaces it.
all:
  vars:
    multinic_transport: pod

multinic_nodes:
