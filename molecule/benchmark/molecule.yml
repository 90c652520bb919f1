---
# Runs inside the light lab, where no job ever ends: python -m lab shell -- molecule test -s benchmark
prerun: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/inventories/lab/hosts.yml
        - --extra-vars=benchmark_manifests=${MOLECULE_PROJECT_DIRECTORY}/examples/benchmark/sysbench.yml
        - --extra-vars=benchmark_linger=0
scenario:
  test_sequence: [converge, idempotence, verify]
