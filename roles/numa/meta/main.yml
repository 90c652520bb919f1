---
galaxy_info:
  author: The multinic.gitops maintainers
  description: NUMA-aware scheduling, with no operator
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
