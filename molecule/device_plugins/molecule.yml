---
# Runs inside the light lab: python -m lab shell -- molecule test -s device_plugins
prerun: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/inventories/lab/hosts.yml
        - --extra-vars=device_plugins_manifests=${MOLECULE_PROJECT_DIRECTORY}/examples/device_plugins
scenario:
  test_sequence: [converge, idempotence, verify]
