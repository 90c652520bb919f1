---
galaxy_info:
  author: The multinic.gitops maintainers
  description: Alibaba Cloud network interfaces for pods
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
