---
# Runs inside the light lab, which makes and ends the nodes: python -m lab shell -- molecule test
prerun: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/inventories/lab/hosts.yml
        - --extra-vars=multinic_manifests=${MOLECULE_PROJECT_DIRECTORY}/examples/networks/train.yml
scenario:
  test_sequence: [converge, idempotence, verify]
