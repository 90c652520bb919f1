---
# Written by `make docs`. Edit the modules' options, or lab/role_variables.yml.
argument_specs:
  main:
    short_description: Multi-NIC pod networks from MultiNicNetwork resources
    description:
      - Discovers the nodes' NICs, gives each node a block on each rail, configures the nodes and publishes NADs.
      - Set the variables for C(all), except those that are marked as per host.
      - The summary is registered as C(multinic_result), in the form that M(multinic.gitops.run_report) returns.
    options:
      multinic_allow_empty_manifests:
        description: Prune even though a manifests path holds nothing.
        type: bool
        default: false
      multinic_allow_foreign_nodes:
        description: Nodes to take on although they hold another cluster's networks, or V(all).
        type: list
        elements: str
        default: []
      multinic_allow_removal_in_use:
        description: Networks and nodes that may be removed although pods use them.
        type: list
        elements: str
        default: []
      multinic_allow_renumber:
        description: Networks whose blocks may move in this run.
        type: list
        elements: str
        default: []
      multinic_allow_route_flush:
        description: Networks whose routes the daemon transport may flush to correct one.
        type: list
        elements: str
        default: []
      multinic_batch_size:
        description: Nodes per batch, by name, as a number or a percentage. No batch starts after one with a failure.
          With V(0) all nodes change at once, except that changes to NICs go to one node first, and then to a tenth
          of the fleet, or at least ten, at a time.
        type: str
        default: '0'
      multinic_cni_bin_dir:
        description: Per host. Where the CNI plugins are. By default, the platform's place.
        type: str
        default: ''
      multinic_cni_conf_dir:
        description: Per host. Multus's confDir, spelt as its DaemonSet's hostPath is. When this or O(multinic_cni_data_dir)
          changes, an idle node's files move. A node with pods or leases keeps its directories, and fails the run
          until it is drained.
        type: str
        default: /etc/cni/multus/net.d
      multinic_cni_data_dir:
        description: Per host. host-local's dataDir. Keep it under /run, so that a power cut leaks no lease.
        type: str
        default: /run/cni/networks
      multinic_context:
        description: The context to use from the kubeconfig.
        type: str
        default: ''
      multinic_daemon_namespace:
        description: Where upstream's daemon goes, unless it runs already.
        type: str
        default: multi-nic-cni-operator
      multinic_decommission_nodes:
        description: Nodes to take off every network, clean, and free the blocks of.
        type: list
        elements: str
        default: []
      multinic_device_plugin_wait:
        description: Seconds to wait for Nodes to offer their resources, where this run has started the RDMA device
          plugin. A Node that offers none by then is not ready.
        type: int
        default: 120
      multinic_events:
        description: Create a Kubernetes Event for each failure, except in check mode. It is on the object or Node
          that failed, or else on the role's Lease. A failure that more than five share is one Event, and a run
          makes 20 at most.
        type: bool
        default: true
      multinic_export_dir:
        description: A directory on the controller for each network's switch routes and RDMA device plugin config.
        type: str
        default: ''
      multinic_fail_on_drift:
        description: In check mode, fail if anything but a status would change.
        type: bool
        default: false
      multinic_full_visit_after:
        description: In quick mode, the seconds after which a run visits every node again.
        type: int
        default: 3600
      multinic_group:
        description: The inventory group of the nodes.
        type: str
        default: multinic_nodes
      multinic_kubeconfig:
        description: A kubeconfig's path or content. By default, credentials are found as by kubernetes.core.
        type: raw
        default: ''
      multinic_kueue_file:
        description: A file on the controller, to which the topology playbook writes Kueue's Topology for the label.
        type: str
        default: ''
      multinic_kyverno:
        description: Keep the mutating policy in Kyverno 1.17 or later, in place of a MutatingAdmissionPolicy. Set
          it for every run. A run without it deletes that policy, so take the account's rights away only after such
          a run.
        type: bool
        default: false
      multinic_lease_namespace:
        description: The namespace of the Lease. Every runner of a cluster must use the same.
        type: str
        default: kube-system
      multinic_lease_wait:
        description: Seconds to wait for another run to end.
        type: int
        default: 120
      multinic_linger:
        description: Seconds for which the run goes on serving new Nodes, namespaces and edits, through pods. It
          ends as soon as another run starts.
        type: int
        default: 0
      multinic_lldp_wait:
        description: The longest that a node listens for its switches in the topology playbook, in seconds, up to
          240.
        type: int
        default: 35
      multinic_manifests:
        description: Files, directories and inline objects. Relative paths start at the working directory. With
          none, the cluster's own resources are the intent, and none of them is pruned. Directories are read recursively,
          for every C(.yaml), C(.yml) and C(.json) file that is not hidden. Other kinds are ignored, and kustomize
          is not run. A file or an inline object may have 16 MiB and 1,000,000 values with its aliases expanded,
          1,000 aliases and 64 levels.
        type: list
        elements: raw
        default: []
      multinic_max_prune_percent:
        description: The share of a kind's objects that one run may delete.
        type: int
        default: 50
      multinic_max_unreachable_percent:
        description: Up to this share of unreachable hosts is a warning, and more is a failure.
        type: int
        default: 10
      multinic_metrics_dir:
        description: A directory for Prometheus text, such as that of the node exporter's textfile collector. The
          file is C(multinic_gitops_<role>_<mode>.prom).
        type: str
        default: ''
      multinic_node_name:
        description: Per host. The Node's name. Without it, a host is matched by its inventory name, any of its
          addresses, its host name, its name without the domain, and last by the name in its own records.
        type: str
        default: ''
      multinic_node_timeout:
        description: Seconds after which a task on one node is given up, and the node counts as failed. For the
          next hour, runs give such a host 30 seconds a task, unless it answers.
        type: int
        default: 300
      multinic_plan_dir:
        description: A directory for the changes, as C(<role>.md) for a pull request and as C(<role>.json). The
          Markdown fits a GitHub comment, and the JSON leaves nothing out. Neither shows a Secret's values. The
          JSON has C(format), C(role), C(mode), C(revision), C(drift), C(counts), C(failures), C(warnings) and C(result).
          Its C(objects) have C(verb), C(kind), C(namespace), C(name), C(before) and C(after), and its C(effects),
          which are changes outside the cluster, have C(subject), C(what) and C(details). C(complete) is false if
          an error ended the run.
        type: str
        default: ''
      multinic_platform:
        description: V(Kubernetes), V(OpenShift) or V(HyperShift), where detection is wrong.
        type: str
        default: auto
      multinic_platform_version:
        description: Its version, where detection is wrong.
        type: str
        default: ''
      multinic_pod_concurrency:
        description: How many pods exist at once.
        type: int
        default: 500
      multinic_pod_image:
        description: The image of the nodes' pods. It needs only C(python3), 3.9 or later.
        type: str
        default: ''
      multinic_pod_namespace:
        description: Where the pods run. Whoever can write there has root on the nodes. It is created if it is missing.
        type: str
        default: multinic-gitops-nodes
      multinic_pod_node_selector:
        description: A label selector, such as V(gpu=true), for the Nodes that get a pod. By default, all that run
          Linux.
        type: str
        default: ''
      multinic_pod_spec:
        description: Further fields for each pod. Any of C(imagePullSecrets), C(serviceAccountName), C(priorityClassName),
          C(runtimeClassName), the pod's C(securityContext) and the container's C(resources).
        type: dict
        default: {}
      multinic_pod_timeout:
        description: Seconds that a pod has to start and to answer. A node whose pod does not, or whose kubelet
          has stopped reporting, counts as unreachable.
        type: int
        default: 180
      multinic_pushgateway:
        description: A Pushgateway's URL. It may hold a user and password, and end in a group such as C(/metrics/job/net/cluster/east).
          Scrape it with C(honor_labels) on. A push that fails is a warning.
        type: str
        default: ''
      multinic_quick:
        description: Visit only the nodes that need it, and O(multinic_quick_visits) others in turn.
        type: bool
        default: false
      multinic_quick_visits:
        description: In quick mode, how many up-to-date nodes a run visits too. By default 200, or 20 through pods.
        type: int
      multinic_release_after:
        description: Seconds after which a deleted Node's or network's blocks are reused unconfirmed. Unset is never.
          They count from the first run that saw it gone.
        type: int
      multinic_release_networks:
        description: Removed networks whose subnets are freed without waiting for their nodes.
        type: list
        elements: str
        default: []
      multinic_release_nodes:
        description: Nodes that you vouch hold nothing any more. Their reserved blocks are freed.
        type: list
        elements: str
        default: []
      multinic_repair_allocations:
        description: Free the daemon's allocations and host-local's leases whose pods are proven gone. A lease is
          freed if no network namespace on the node has its address and no CNI plugin is running for its container.
          Through pods, it must be five minutes old. The daemon's record is freed if it is an exact duplicate, or
          its pod has gone, has ended or runs with an address that a later record gives it.
        type: bool
        default: false
      multinic_replace_nodes:
        description: Nodes to decommission, each with the node that inherits its blocks.
        type: dict
        default: {}
      multinic_reserved_ranges:
        description: Further ranges that no network may overlap. One that is just another IPAM's own range does
          not count against that IPAM's network.
        type: list
        elements: str
        default: []
      multinic_revision:
        description: The Git revision for the status. By default AWX's, or that of the first manifests path.
        type: str
        default: ''
      multinic_rt_tables:
        description: Per host. The list of routing table names that upstream's daemon uses.
        type: str
        default: /etc/iproute2/rt_tables
      multinic_source:
        description: Marks the resources that this run applies. A run prunes only those of its own source.
        type: str
        default: default
      multinic_sriov_namespace:
        description: The SR-IOV Network Operator's namespace. Under NVIDIA's Network Operator, that of its chart.
        type: str
        default: openshift-sriov-network-operator
      multinic_sysfs:
        description: Per host. Where every role reads the accelerators, the CPUs and the PCIe tree.
        type: str
        default: /sys
      multinic_transport:
        description: How nodes are reached. V(pod) runs a pod on each, and V(daemon) uses upstream's daemon.
        type: str
        choices:
          - ansible
          - pod
          - daemon
        default: ansible
      multinic_unit_dir:
        description: Per host. Where the boot unit goes. By default /etc/systemd/system, on nodes that run systemd.
        type: str
        default: ''
      multinic_verify_bandwidth:
        description: Have the verify playbook fill each link for a few seconds, and fail on one that is slow.
        type: bool
        default: false
      multinic_verify_batches:
        description: Probe each batch, and stop at the first fault. Nodes that failed in an earlier run come first.
        type: bool
        default: false
      multinic_verify_dir:
        description: Where the verify playbook writes its page and its JSON.
        type: str
        default: .
      multinic_verify_namespace:
        description: Where those pods run. By default C(default), or else the first namespace that the network serves.
        type: str
        default: ''
      multinic_verify_pods:
        description: The verify playbook also starts a real pod of each network on each node, from C(multinic_pod_image).
        type: bool
        default: false
      multinic_verify_quarantine:
        description: Keep a node unready for a rail that fails the verify playbook, until a later verification passes.
        type: bool
        default: false
      multinic_verify_rdma:
        description: The rails on which a verification tests RDMA. It fails where it cannot. V(auto) means those
          with a C(resourceName), and those of VFs or whole NICs that have an RDMA device. V(always) adds the others
          whose NICs have an RDMA device.
        type: str
        choices:
          - auto
          - always
          - never
        default: auto
      multinic_verify_record:
        description: The verify playbook takes the Lease, and leaves its result in each network's status and in
          Events.
        type: bool
        default: true
      multinic_verify_slow_percent:
        description: With O(multinic_verify_bandwidth), a link below this share of its rail's usual rate is slow.
        type: int
        default: 70
