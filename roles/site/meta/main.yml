---
galaxy_info:
  author: The multinic.gitops maintainers
  description: Run each of the roles that has intent.
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
