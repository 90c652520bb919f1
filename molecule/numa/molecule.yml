---
# Runs inside the light lab, which makes and ends the nodes: python -m lab shell -- molecule test -s numa
prerun: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/inventories/lab/hosts.yml
        - --extra-vars=numa_manifests=${MOLECULE_PROJECT_DIRECTORY}/examples/numa/workers.yml
scenario:
  test_sequence: [converge, idempotence, verify]
