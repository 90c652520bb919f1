---
galaxy_info:
  author: The multinic.gitops maintainers
  description: Multi-NIC pod networks from MultiNicNetwork resources
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
