---
argument_specs:
  main:
    short_description: Run each role that has intent
    description: One role's failure does not stop the others. Each role takes its own variables as well.
    options:
      site_manifests:
        description: Files, directories and inline objects for all roles. Each takes its own kinds from them.
        type: list
        elements: raw
        default: []
      site_roles:
        description: The roles to consider.
        type: list
        elements: str
        choices: [multinic, device_plugins, numa, eni, benchmark]
        default: [multinic, device_plugins, numa, eni, benchmark]
