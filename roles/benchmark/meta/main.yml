---
galaxy_info:
  author: The multinic.gitops maintainers
  description: Benchmark sweeps and node tuning from Benchmark resources
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
