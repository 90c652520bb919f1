---
ancestor: null
releases:
  0.1.0:
    release_date: "2026-12-25"
    changes:
      release_summary: The roles multinic, device_plugins, numa, eni and benchmark, for ansible-playbook, AWX and Argo CD.
  0.1.1:
    release_date: "2026-12-26"
    changes:
      release_summary: Fixes. Nothing needs migrating.
      security_fixes:
        - benchmark - diffs and plan files hide a Helm password in kubectl's last-applied annotation.
      minor_changes:
        - The report warns of a misspelt role variable, and of an inventory with no node to visit.
        - The accounts in deploy/runners have fewer rights. Upgrade the runner before you apply them.
        - device_plugins - one resource's failure does not end the wait for the others.
        - site - a misspelt kind, or a role's own unreadable manifests, fail that role alone.
      bugfixes:
        - multinic - blocks stay in place when a rail's selector and its NICs' names change together.
        - A run that an error cuts short counts as failed in its summary, metrics and plan files.
        - Such a run lists what it had changed, and its error no longer says that nothing was.
        - eni - check mode may last longer than 40 seconds.
        - device_plugins - a write whose answer was lost does not fail a run under the shipped account.
        - multinic - a number that rt_tables lists in hexadecimal, under a repeated name or in rt_tables.d is not taken for a new table.
        - multinic - removing a name from rt_tables keeps the bytes of the other lines.
        - multinic - a move to another data plane that has too many rails is refused with that reason.
  0.2.0:
    release_date: "2026-12-29"
    changes:
      release_summary: >-
        Ready means that a pod will work, also on untidy hosts, and the roles fit the real Argo CD, Kyverno, Terway and
        vendors' releases. Runs set bare NICs up, nodes keep their routes by themselves, and networks grow with no restart.
        What 0.1.1 stored opens as it is. Apply deploy/ again with the new image, because the CRDs have new fields and the
        accounts need new rights.
      major_changes:
        - multinic - a node with a dead link, a full block or unfit CNI plugins is not ready for that rail, and new pods avoid it.
        - multinic - rails are told from management networks, floating addresses and links that lead nowhere by what the fleet shows.
        - multinic - a machine is checked against its Node, and a restored ledger is noticed before a block goes out.
        - >-
          multinic - spec.host brings the rails' NICs up with an MTU, an address and VFs, and spec.vlan puts pods on a tagged
          interface. Each rail can have its own.
        - multinic - a node puts its routes, rule and NIC settings back by itself, after a reboot, a link's bounce, networkd or NetworkManager.
        - multinic - raising spec.capacity.nodes or hostBlock splits the blocks in place, with no override and no restart.
        - multinic.gitops.explain answers for an address, a pod, a node or a network. deploy/runners/explain has its read-only ClusterRole.
        - multinic.gitops.topology reads LLDP, names miscabled NICs, labels nodes with their leaf group and renders Kueue's Topology.
        - >-
          multinic.gitops.verify works through pods, as a hook and on a schedule. It tests RDMA, on request bandwidth and
          real pods, and can quarantine what fails.
        - A plan starts with the edit and its effect on pods. Like changes are shown once, and one cause is one message.
        - The manual has a tutorial and how-to pages, and builds as a site.
      minor_changes:
        - A Helm chart, deploy/chart.
        - Runs start sooner, because the collection keeps its bytecode.
        - multinic_plan - with publish, it ends a run that leaves no host to configure. The role sets that.
        - run_report - with stat, it hands the summary to the workflow. The roles set that.
        - Runs warn of each allow_* override that they did not need, and of forms in a manifest that kubectl would not take.
        - multinic - multinic_kyverno makes runs keep the pods' mutating policy in Kyverno 1.17 or later.
        - multinic - multinic_repair_allocations also frees host-local's leases that are proven dead.
        - multinic - a route that takes the pod's default route is reported.
        - device_plugins, numa - nodes can be reached through pods, with device_plugins_transport and numa_transport.
        - device_plugins - device_plugins_images sets Intel's registry and release.
        - numa - numa_exporter_release, numa_scheduler_release, numa_topology_manager_policy and numa_topology_manager_scope.
        - numa - on Kubernetes, nodes on which the scheduler checks nothing are reported.
        - eni - eni_hand_back prepares the return to Terway. Settings of Terway's that are ignored are named.
        - benchmark - benchmark_max_jobs counts trials apart from jobs, and auto-tuned has the CPE operator's search space by default.
        - multinic - spec.capacity gives a network's size in rails and nodes. With it, ipam, multiNICIPAM and plugin.cniVersion may be left out.
        - multinic - spec.namespaceSelector, and a list in spec.rails[].interfaceName.
        - multinic - with multinic_linger, a run goes on serving new Nodes, namespaces and edits through pods.
        - multinic - propose writes host for bare NICs, and a second network for a storage NIC.
        - multinic - multinic_export_dir also gets <network>.links.json and <network>.sriov-devices.json.
        - >-
          multinic - status.nodeFaults and status.nonPersistentNodes, the metric oldest_visit_age_seconds, and a warning once
          three quarters of a rail are used.
        - With ansible_pipelining, a visit to a node goes without Ansible's module wrapper.
        - >-
          multinic - the verify page shows the cabling, exports name each switch and port, and propose tells bare NICs apart
          by their switches. For that it listens for up to multinic_lldp_wait seconds.
        - >-
          multinic - with spec.rdmaDevicePlugin, runs keep the RDMA shared device plugin, also where NIC names differ.
          In-cluster runners need the feature multinic/rdma.
        - multinic - with host-device-ipam, a rail's gateway goes to the pod that takes the NIC.
        - multinic - with multinic_kyverno, pods stay off a node whose reboot has lost its files, once Kyverno sees the kubelets' reports.
        - multinic - a network that has left the daemon can be split while the daemon's pods run.
        - The module schedule_update and the playbook update_schedule, with which a sync's Job hands its image to the CronJob.
        - The stdout callback multinic.gitops.report shows only progress and the report.
        - multinic - status.verification, the condition Verified, and the alert MultinicGitopsVerificationFailing.
        - multinic - multinic_verify_batches works through pods, and switch_routes gives the switch and port when it has host_interfaces.
        - The reference lists the resources' fields, the metrics and the alerts. Most pages under docs/ have moved.
        - multinic - a run waits up to 30 minutes beyond multinic_lease_wait for a verification. save and restore keep a quarantine.
        - multinic - a run takes about half the time on a large fleet, and starts fewer workers for each host.
        - A plan shows an edit that a brake holds. A failure names ten of its nodes, and -v names all.
        - The playbook accept_settings and the inventory plugin accepted_settings, which keep a schedule on the last settings that worked.
        - >-
          A scheduled run on earlier settings fails after its work if no Job is going to try the new ones. Settings with a
          credential in clear text are not kept.
      breaking_changes:
        - Accounts from deploy/runners need new rights for multinic, numa and eni. Apply deploy/ again before the first run.
        - Wrong types are refused, such as false for a number, true for a list, an unquoted 4.20 or a negative number. Leave the variable unset, or quote it.
        - A selector, subnet, label or list item with no value fails its resource, as does a key twice in spec.ipam. Write "" or remove it.
        - multinic - the role may leave multinic_publish out, and with it that module's own module_defaults. Set the role's variables.
        - A run with no nodes fails if its inventory's path does not exist. Correct the path, or leave it out.
        - A role's kubeconfig or context is refused beside K8S_AUTH_HOST, which took its place without a word. Keep one of them.
        - The strategies free and host_pinned are refused, because each host began a run of its own. Give the play the strategy linear.
        - check_mode on a single step fails. Put it on a block with the whole run.
        - Nodes get only PATH, HOME, TMPDIR, TZ, LD_LIBRARY_PATH, the locale and PYTHON* of a play's environment. Set others on the node.
        - >-
          AWX - rebuild the execution environment under a new tag, and run multinic.gitops.awx again with it. That empties the
          inventory's own variables, after copying them to a group without hosts, so first move to Git any that you typed
          into AWX. The inventory gains the host localhost, which plays on all now include.
        - >-
          Argo CD - the Job is no longer a PostSync hook, so a failed run shows in the Application's health. Copy the new deploy/,
          use the image of the same version, patch argocd-cm again, and apply applications.yml again. That drops
          ApplyOutOfSyncOnly, which hook-before-workloads needs added back. The workloads' Application is in workloads.yml.
        - Runs remove a selector that was added by hand to our admission policies or their bindings. Use spec.namespaces or spec.admission.
        - multinic - a chained rdma after macvlan or ipvlan is refused if a rail has no resourceName. Take it out of spec.chainedPlugins.
        - multinic - with thick Multus, a node is not ready unless multinic_cni_conf_dir is spelt as the DaemonSet's hostPath is. Spell it so.
        - >-
          multinic - where confDir is in memory, a reboot takes a node's ready labels, which may fail a pod that has no
          controller. Move confDir to a disk to avoid that.
        - multinic - a selected node on which no NIC matches makes Ready false. Leave such nodes out with spec.nodeSelector.
        - multinic - a run fails if no node has, or is ready for, all the rails of a network's bare name. Write spec.rails, or a network for each kind of node.
        - multinic - a subnet that only one node has, or that holds the InternalIPs, does not become a rail. List it in spec.masterNets. Recorded rails stay.
        - >-
          multinic - the bare name leaves out a discovered rail that fewer than half of the nodes have. Name it on the pod,
          or list the rails in spec.masterNets.
        - multinic - a host whose machine disagrees with its Node is left alone. Correct the inventory's address or multinic_node_name.
        - >-
          multinic - a new or edited network may not put macvlan beside ipvlan, or two ipvlan modes, on one NIC. Give the
          networks one plugin and mode, or other NICs.
        - multinic - a cniVersion that the nodes' plugins refuse is refused. Use the version that the message names.
        - >-
          multinic - after every API server has restarted, new nodes get blocks only once a run has heard each host that
          lacks a block on some rail. Run once without --limit.
        - >-
          multinic - host-device with a resourceName is refused. Remove it, or use mellanox. mellanox, sriov and chained rdma
          need a resource that is not the shared RDMA plugin's.
        - multinic - a NIC whose /31, /30 or /127 has no other node is not ready unless its rail has a gateway. Set peer for ipvlan l3, or else block.
        - multinic - a resourceName on ipvlan l3 or l3s is refused. Remove it, or use macvlan or ipvlan l2.
        - multinic - new ranges that overlap another IPAM's or a node's addresses are refused. Exclude them.
        - multinic - a routed daemon network called main, local, default, unspec, all, cache or a number is refused. Rename it, or move it to dataPlane node.
        - >-
          multinic - on the daemon data plane, set multiNICIPAM with multi-nic-ipam, give a new network's routes a gw, replace
          host-local or static addresses that serve several NICs, take rails that the daemon does not list out of masterNets,
          and list masterNets to add a rail.
        - multinic - filters refuse the head of a sharded ledger. Give them all of its CIDR objects.
        - multinic - manifest.spec.ipam in the result of multinic_propose, where there is one, is JSON text. Use from_json.
        - >-
          numa, device_plugins - a bare digest that is not running yet gets only what every release takes. Write
          NAME:VERSION@sha256:..., or set numa_exporter_release or numa_scheduler_release.
        - >-
          numa - exporters before 0.14, schedulers before 0.26.7, OpenShift before 4.12 and preemptionMode Enabled are
          refused. Upgrade the image, and remove that field.
        - numa - rendered exporters and OpenShift schedulers gain a node affinity. Expect one rollout.
        - device_plugins - DSA with the driver vfio-pci refuses an initImage that is a bare digest, unless it runs already. Write NAME:VERSION@sha256:....
        - device_plugins - FPGA and DLB default to 0.32.1. To keep a build of your own named 0.36.0, give it as image.
        - >-
          eni - a cluster with centralised IPAM and a node that is not eniOnly is refused. Keep Terway's control plane there,
          or remove centralizedIPAM if the agents keep their own pools.
        - eni - a run stops while Terway's webhook configurations exist. Delete them, as the migration says.
        - eni - the report counts Terway's kind Node as Node record. Update what reads those keys of changes.
        - benchmark - a sweep in which two combinations give the same job is refused. Use the variable in the template, or use spec.repetition.
        - benchmark - iperf3 with --bidir reports the sum of both directions. Set multinic.fms.io/rerun on such Benchmarks that are half done.
        - >-
          multinic - on the node and inline data planes, a pod outside spec.namespaces is denied. Before you upgrade, list or
          select every namespace that uses a network. Those with such pods, CronJobs or other built-in workloads are named,
          and spared until those are gone.
        - multinic - quick runs also visit 200 up-to-date nodes in turn, or 20 through pods. Set multinic_quick_visits to 0 for none.
        - multinic - raising hostBlock on the node data plane is no longer braked, and each bit halves the pods that a node can hold.
        - >-
          multinic - a ledger has format 1.1 while split blocks drain, and while its network has host or vlan. Earlier
          releases stop at that, so upgrade every runner before you use those.
        - multinic - the file from propose may hold two documents, and has capacity in place of ipam. Use from_yaml_all, or the return value manifests.
        - multinic - under networkd, a network's rule has the protocol static. Match it by its priority, 32000.
        - multinic - on nodes with systemd, the nodes' pods mount /usr, /run/systemd/units, /run/systemd/private and /etc/systemd/system. Allow those.
        - >-
          multinic - ipvlan l3 or l3s without that vlanMode fails the run, though a stored network is still served. Set
          vlanMode, which moves no block. With whereabouts, use mode l2.
        - multinic - a rail in spec.rails or spec.masterNets that no node has fails the run. Correct it, or take it out.
        - >-
          multinic - in the first run after the upgrade, a node that shows none of its files fails. Set multinic_cni_conf_dir
          as it was, or name the node in multinic_release_nodes once.
        - >-
          multinic - after every API server has restarted, a new Node outside the inventory holds new blocks back. Reach it,
          or name it in multinic_release_nodes.
        - Argo CD - hook-before-workloads has a Job image-check. Give it your imagePullSecrets.
        - >-
          multinic - in a network without spec.subnet, a node asks by ARP before it offers pods new addresses. It fails if
          another machine answers or its NIC has no carrier. Exclude those addresses, and allow the nodes' pods NET_RAW.
        - >-
          multinic - changing a pod's network-status annotation needs the right to update pods/status. Multus has it. Grant
          it to any other controller that does so.
        - >-
          multinic - a node that does not offer a rail's resourceName is not ready. Run the device plugin there, or drop the
          resourceName. Runs wait for a plugin of their own for multinic_device_plugin_wait.
        - >-
          verify takes the main job's Lease, and writes each network's status and Events. To write nothing over SSH, set
          multinic_verify_record=false. Read-only credentials get the result with a warning.
        - verify writes metrics with mode="verify". Add mode="apply" to queries of your own that have no mode.
        - >-
          verify and the rollout's gate test RDMA, and fail where an RDMA rail cannot be tested. Install perftest, and for VFs
          and whole NICs set multinic_verify_pods=true. Or set multinic_verify_rdma=never.
        - In the roles, --diff is condensed and is part of the report. Use -v --diff for each step's whole diff, or the plan's JSON.
        - A role fails in a last task on localhost. In a rescue, read <role>_result in place of ansible_failed_result.
        - The shipped Jobs print no recap. Set ANSIBLE_STDOUT_CALLBACK=default for Ansible's usual output.
        - Messages and the plan's Markdown are reworded. Programs should read the plan's JSON or <role>_summary, whose shapes stay.
        - multinic - Ready=True has the reason ReadyUntilReboot where a reboot would go unseen. Test the condition's status, not its reason.
        - Argo CD, Helm - an edit of the variables reaches scheduled runs once a sync's run has succeeded with it. Mend a failing run, and sync again.
      security_fixes:
        - No copy of a kubeconfig's key outlives a run, and no secret in a play's environment reaches a node.
        - multinic - a daemon network no longer fills or empties a system routing table.
      bugfixes:
        - A run keeps its Lease through node steps, and no process outlives a killed run.
        - Steps refuse another role's run, another mode or the wrong order. Changes through pods and daemons count in changed.
        - Other tools' conditions stay in a status.
        - site - a second run in one playbook no longer fails for the first one's failures.
        - multinic - a run with --limit or serial names the nodes that it has left out and that are not ready.
        - multinic - a NIC that has just got its carrier is recorded with its link-local address, so the next run changes nothing.
        - The size limit on manifests counts aliases expanded. The output of propose and render suits kubectl.
        - CAs without keyUsage work on Python 3.13, short exec tokens are reused, and the empty lists of Kubernetes 1.30.0 to 1.30.3 are read.
        - Argo CD - a waiting network, a failed run or a wrong image no longer holds up later commits, and a brake that holds shows as Degraded.
        - Argo CD - the first sync no longer fails on new CRDs, and deleting the Application removes the jobs and accounts.
        - multinic - a node whose Multus has another confDir, as on EKS, is not ready. Node pods start on Talos 1.13.
        - multinic - NADs no longer keep OVN-Kubernetes from making a namespace's primary network.
        - multinic - SR-IOV resources take the operator's prefix, or spec.plugin.args.resourcePrefix. A new daemon runs v1.3.1.
        - AWX - a variable that is deleted from Git stops counting at the next job.
        - multinic - changed or forgotten directory variables no longer give a lease out twice, or free a block that has leases.
        - multinic - a running pod's lost lease is written again. Without a subnet, a NIC that loses its address does not lose it to a pod.
        - multinic - a pod whose default network is one of ours counts as using it. A NIC in a VRF can be a rail.
        - multinic - multi-config NICs with one range share one whereabouts pool.
        - multinic - the overlap check covers every form of whereabouts, host-local and static, other NADs, and the pools of nv-ipam and Spiderpool.
        - multinic - the policy from kyverno_policy failed on every pod under Kyverno 1.17. Render and apply it again.
        - >-
          multinic - on the daemon data plane, a renamed NIC restarts the node's daemon, exclusions are masked, and a move
          waits for pods that still need the daemon.
        - numa - the exporter and the scheduler get only the flags and keys of their release, and amd64-only images keep to amd64 nodes.
        - multinic - the preflight checks permissions in multinic_sriov_namespace and multinic_daemon_namespace.
        - Argo CD - a resource keeps its own sync options, and a Job that failed without a pod is run again.
        - numa - the alignment report takes its rails from ledgers and NADs, so a storage NIC is not flagged. Apply the account's RBAC again.
        - device_plugins - a DLB or FPGA release that Intel never published is a warning in a mirror too.
        - device_plugins - releases from 0.32.0 are served, and an older DSA digest no longer crashes.
        - The alignment report flags only NICs that pods can use.
        - eni - the guard against a running Terway reads its real Lease, its webhooks and its pods.
        - eni - the migration keeps Cilium's operator. If you scaled terway-controlplane to zero, remove its first container and scale it up.
        - eni - null in a node's own config removes an entry. Stuck detachments are sent again, and Terway's finalizers are lifted.
        - benchmark - parsers read past warnings, comments and progress bars in a table, and give no figure for one that is cut short.
        - multinic - a run names every stuck pod of its networks with the cause and the fix, and advises recreating none that cannot start.
        - multinic - a pod that was made before its network's first run gets its rails from that run.
        - multinic - multinic_replace_nodes works when the successor has blocks already.
        - multinic - a tenant's NAD no longer changes what other pods get, and a long spec.namespaces no longer costs other networks their policy.
        - multinic - a pod's admission costs the same with any number of networks, and narrowing spec.namespaces takes linear time.
        - multinic - a node is not ready in the wrong RDMA namespace mode, or after a reboot that lost its routes.
        - multinic - a spare port that a first run on one node took for a rail is removed. A restore is noticed from a Node that has left the inventory.
        - multinic - a paused node whose CNI files or routes are lost or edited is not ready, and quick runs visit a node that failed a run until it is well.
        - Another tool's annotation with <, > or & no longer fails a patch of a Node, an IPPool or a DaemonSet.
        - multinic - the exported RDMA config refuses resources that differ only in their prefix, at which the plugin exits.
        - multinic - a pod that cannot be on a network no longer takes its addresses or holds up its removal.
        - multinic - a tenant's objects with the names of the operator or its daemon no longer stop a run or get the daemon's rights.
        - multinic - a Terminating namespace fails a network only if it has no other, and a NAD with our labels makes no network.
        - >-
          Argo CD - a wrong image or cron text no longer stops the schedule. An overlay of your own needs
          disableNameSuffixHash on its settings. With hook-before-workloads, leave ignoreDifferences out.
        - Jobs in the cluster fail on a hosts.yml that cannot be parsed.
        - benchmark - several messages inside one result give NoFigure, not another row's figure. The coremark parser needs a floating-point build.
        - numa - a NIC that no network names is not flagged.
        - A cluster's error is printed once, and fails localhost in place of the first node.
        - site - a role that fails no longer takes the nodes away from later roles.
        - Diffs show a label that is taken off a Node, and do not show a server's defaults as removed.
        - multinic - the renumbering brake no longer advises the earlier capacity when the subnet has changed too.
        - The preflight names missing permissions once for each set of rules, and a run that is denied says where the rules are.
        - Argo CD, Helm - a wrong variable or an unparsable hosts.yml no longer stops the schedules. Copy the new deploy/, and apply applications.yml again.
        - site - a role whose variables Ansible refuses hands the workflow a failed summary, and never an earlier run's.
        - multinic - quick and lingering runs take the ready labels off a node that has lost its files before they visit any node.
        - >-
          multinic - a node with pods is not decommissioned while its network's ledger is lost, and one whose unmanaged
          HostInterface goes in the same run stays decommissioned.
        - multinic - an sriov network whose rails each have a resourceName is not refused where one PCI address serves different rails on different nodes.
        - multinic - propose guesses no gateway that is a NIC's own address.
        - Playbooks without a report, such as propose and uninstall, print their error once and fail localhost. Check mode's warnings say what would happen.
        - >-
          Messages whose advice led to another refusal, or changed nothing, give every step. None advises emptying
          spec.namespaces, which admits every namespace.
        - The preflight asks for the permissions of eni_node_capacity, eni_credential_secret and numa_allow_reboot.
        - multinic - a node that reboots after its visit in a run does not get its ready labels back without its files.
        - multinic - a ledger whose spec.acceptedSpec was edited into the wrong shape is reported as damaged.
        - multinic - multinic_verify_batches on any host gates every batch, and a run that asks for the gate and probes no batch fails.
        - multinic - a verification or preflight within a real run does not hide that run's changes and failures.
        - verify - a leaf that is cut off is blamed alone, and a transfer that was never made neither passes nor ends a quarantine.
        - verify - one fault on several rails is one message, and a sound node is not blamed for its peers' MTU, links or uplinks.
        - verify - under --limit, nodes whose real pods have the same wrong MTU do not end each other's quarantine.
        - multinic - the gate takes sound reference nodes on each rail, and holds a node whose probe sent nothing.
        - topology - labels stay when only some nodes have heard a replaced switch. Miscabling is named in small groups and among bonds that tie.
        - multinic - a hand-written NIC with an IPv4 hostIP and an IPv6 netAddress is refused by name.
