---
galaxy_info:
  author: The multinic.gitops maintainers
  description: Intel's device plugins, without their operator
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
