---
# A role's variables are the options of its steps, with the role's prefix. The modules declare those.
# Here is what a role adds to them, or has otherwise. `make docs` writes its argument specs and defaults from both.
every_role:
  steps: [run_report, run_begin]
  # Options that only a task gives.
  without: [run, role, stat, verification, leaving, host, api_key, ca_cert, client_cert, client_key, validate_certs, request_timeout]
  variables:
    revision:
      description: The Git revision for the status. By default AWX's, or that of the first manifests path.
      default: ""
    kubeconfig:
      description: A kubeconfig's path or content. By default, credentials are found as by kubernetes.core.
      default: ""
    context: {default: ""}
    plan_dir: {default: ""}
    metrics_dir: {default: ""}
    pushgateway: {default: ""}
    events: {default: true}

roles:
  multinic:
    short_description: Multi-NIC pod networks from MultiNicNetwork resources
    description:
      - Discovers the nodes' NICs, gives each node a block on each rail, configures the nodes and publishes NADs.
      - Set the variables for C(all), except those that are marked as per host.
    without: [phase, batch, report_dir, publish]
    steps: [multinic_verify, multinic_topology, multinic_choose, multinic_plan, multinic_publish]
    variables:
      node_timeout: &node_timeout
        description: >-
          Seconds after which a task on one node is given up, and the node counts as failed. For the next hour, runs give
          such a host 30 seconds a task, unless it answers.
        type: int
        default: 300
      node_name:
        description: >-
          Per host. The Node's name. Without it, a host is matched by its inventory name, any of its addresses, its host
          name, its name without the domain, and last by the name in its own records.
        type: str
        default: ""
      sysfs:
        description: Per host. Where every role reads the accelerators, the CPUs and the PCIe tree.
        type: str
        default: /sys
      cni_conf_dir:
        description: >-
          Per host. Multus's confDir, spelt as its DaemonSet's hostPath is. When this or O(cni_data_dir) changes, an idle
          node's files move. A node with pods or leases keeps its directories, and fails the run until it is drained.
      cni_data_dir:
        description: Per host. host-local's dataDir. Keep it under /run, so that a power cut leaks no lease.
      cni_bin_dir:
        description: Per host. Where the CNI plugins are. By default, the platform's place.
      unit_dir:
        description: Per host. Where the boot unit goes. By default /etc/systemd/system, on nodes that run systemd.
      rt_tables:
        description: Per host. The list of routing table names that upstream's daemon uses.
      export_dir: {type: str, default: ""}
      verify_dir:
        description: Where the verify playbook writes its page and its JSON.
        type: str
        default: .
      quick:
        description: Visit only the nodes that need it, and O(quick_visits) others in turn.
        type: bool
        default: false

  device_plugins:
    short_description: Intel's device plugins, without their operator
    description:
      - Turns each device plugin resource into a DaemonSet, and the operator's webhooks into admission policies.
    steps: [device_plugins_converge]
    variables:
      node_timeout: *node_timeout
      pod_image: &pod_image
        description: The image of the nodes' pods, with C(python3), 3.9 or later. By default, C(multinic_pod_image).

  numa:
    short_description: NUMA-aware scheduling from NUMAResourcesOperator and NUMAResourcesScheduler resources
    description:
      - Runs a topology exporter on each node group and a secondary scheduler, and reports how the nodes are aligned.
    steps: [numa_converge]
    variables:
      node_timeout: *node_timeout
      pod_image: *pod_image
      report_dir: {type: str, default: ""}
      render_only:
        description: With nrt-crd, the render playbook writes the NodeResourceTopology CRD alone.
        type: str
        default: ""

  eni:
    short_description: Alibaba Cloud network interfaces for pods, in place of the Terway control plane
    description:
      - Keeps PodNetworkings and their admission policies, and carries each pod's PodENI through its life cycle.
    steps: [eni_converge]
    variables:
      vswitch_zones:
        description: The zone of each vSwitch, for the render playbook, which does not ask the cloud.
        type: dict
        default: {}

  benchmark:
    short_description: Benchmark sweeps and node tuning from Benchmark resources
    description:
      - Starts the jobs of each sweep, parses their logs and keeps the results in each Benchmark's status.
    steps: [benchmark_converge]
    variables: {}
