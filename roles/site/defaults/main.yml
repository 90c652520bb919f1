---
# meta/argument_specs.yml describes each.
site_manifests: []
site_roles: [multinic, device_plugins, numa, eni, benchmark]
