---
# The nodes of the light lab. It works only inside `make demo` and `make lab`.
all:
  vars:
    multinic_manifests:
      - examples/networks/train.yml

multinic_nodes:
  hosts:
    node-1:
    node-2:
    node-3:
  vars:
    # A lab node is a network namespace with a directory of its own. Real nodes need none of this.
    lab_home: /run/lab/nodes/{{ inventory_hostname }}
    ansible_connection: local
    ansible_python_interpreter: "{{ lab_home }}/python"
    ansible_pipelining: true
    multinic_cni_bin_dir: "{{ (inventory_dir ~ '/../../.cache/conda/lib/cni') | realpath }}"
    multinic_cni_conf_dir: "{{ lab_home }}/net.d"
    multinic_cni_data_dir: "{{ lab_home }}/leases"
    multinic_rt_tables: "{{ lab_home }}/rt_tables"
    multinic_unit_dir: "{{ lab_home }}/units"
