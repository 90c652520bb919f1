---
# Runs inside the light lab, against the stand-in for the cloud: python -m lab shell -- molecule test -s eni
prerun: false
ansible:
  env:
    ALIBABA_CLOUD_ECS_METADATA_DISABLED: "true"
  executor:
    args:
      ansible_playbook:
        - --extra-vars=eni_manifests=${MOLECULE_PROJECT_DIRECTORY}/examples/eni
scenario:
  test_sequence: [prepare, converge, idempotence, verify, cleanup]
