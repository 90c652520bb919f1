---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: multinicnetworks.multinic.fms.io
spec:
  group: multinic.fms.io
  scope: Cluster
  names: {kind: MultiNicNetwork, listKind: MultiNicNetworkList, plural: multinicnetworks, singular: multinicnetwork}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Plugin, type: string, jsonPath: .spec.plugin.type}
        - {name: Subnet, type: string, jsonPath: .spec.subnet}
        - {name: Rails, type: integer, jsonPath: .status.rails}
        - {name: Nodes, type: string, jsonPath: .status.readyNodes}
        - {name: Verified, type: string, jsonPath: '.status.conditions[?(@.type=="Verified")].status', priority: 1}
        - {name: Annotation, type: string, jsonPath: .status.podAnnotation, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            A pod network with one interface on each rail. Its name has at most 58 characters and no dots, because
            `<name>-<index>` must fit Multus's annotation. Whoever can write one can run CNI plugins as root on every
            node.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [plugin]
              x-kubernetes-validations:
                - rule: has(self.capacity) || has(self.ipam)
                  message: give spec.capacity or spec.ipam
                - rule: has(self.capacity) || has(self.plugin.cniVersion)
                  message: spec.plugin.cniVersion is required without spec.capacity
              properties:
                subnet:
                  description: >-
                    The pods' range, IPv4 or IPv6. It is split by rail, then by node. When empty, blocks are cut from
                    each rail's own network, around the nodes' addresses, their gateways and the cluster's ranges.
                    Exclude whatever else is there.
                  type: string
                ipv6Subnet:
                  description: >-
                    For dual stack, an IPv6 range beside an IPv4 subnet. It is split by the same indexes. Adding it to a
                    running network moves nothing. With `vlanMode` `l3`, each NIC needs an address of each family, and
                    link-local will do.
                  type: string
                capacity:
                  description: >-
                    The room to plan for, in place of ipam's `interfaceBlock` and `hostBlock`. Each count is rounded up
                    to a power of two. With it, `ipam`, `multiNICIPAM` and `plugin.cniVersion` may be left out.
                  type: object
                  required: [nodes, rails]
                  properties:
                    rails:
                      description: The most rails. Changing it moves blocks.
                      type: integer
                      minimum: 1
                      maximum: 4096
                    nodes:
                      description: The most nodes. Raising it splits the blocks in place, and lowering it moves them.
                      type: integer
                      minimum: 1
                      maximum: 16777216
                ipam:
                  description: >-
                    JSON, or in a manifest file a mapping, with the IPAM's `type` and its settings. `capacity` implies
                    the type `multi-nic-ipam`, which has these. `interfaceBlock` and `hostBlock` are bits for the rail
                    and for the node, in place of `capacity`, and default to 0. `excludeCIDRs` lists networks, addresses
                    and ranges such as `10.8.0.10-10.8.0.19` that no pod gets. A rail or a block that they leave no
                    address is skipped. `vlanMode` `l3` or `l3s` makes each node route to its peers' blocks, which
                    ipvlan needs in those modes. Its default is `l2`, or with `capacity` the plugin's mode. `routes` are
                    for the pod. One with `gw` goes on the rail whose range holds it, and one without is on-link on
                    every rail, or for IPv6 goes to the rail's subnet-router anycast address.
                  type: string
                multiNICIPAM:
                  description: Read by upstream's CNI binary. The node data plane goes by the type in ipam.
                  type: boolean
                dataPlane:
                  description: >-
                    How pods get their interfaces. The choice is recorded, and only `daemon` can change, to `node`. The
                    default is `node`. It is `daemon` for a network that the operator was serving, for `aws-ipvlan`, and
                    for `mellanox`, or `sriov` with `args.resourceName`, when they have no `rails`. `daemon` refuses
                    `rails`, `deviceClass`, `chainedPlugins`, `sourceRouting` and IPv6.
                  type: string
                  enum: [node, inline, daemon]
                plugin:
                  description: The CNI plugin that makes each interface.
                  type: object
                  required: [type]
                  properties:
                    cniVersion:
                      description: 0.3.0 or later. With `capacity`, the default is 0.3.1.
                      type: string
                    type:
                      description: >-
                        `macvlan`, `ipvlan`, `host-device`, `mellanox`, `sriov`, `ipoib` or `aws-ipvlan`.
                      type: string
                    args:
                      description: >-
                        For macvlan and ipvlan, `mode` and `mtu`. For sriov, `numVfs`, `priority`, `mtu`, `isRdma`,
                        `needVhostNet`, `vlan`, `vlanQoS`, `minTxRate`, `maxTxRate`, `spoofchk`, `trust`, `resourceName`
                        and `resourcePrefix`. The default prefix is the `RESOURCE_PREFIX` of the SR-IOV operator's pod,
                        or else that of the network's NADs, or else `openshift.io`. Filters and `render` see no cluster,
                        so they need it written here.
                      type: object
                      additionalProperties: {type: string}
                    capabilities:
                      description: Passed to the plugin.
                      type: object
                      additionalProperties: {type: boolean}
                    dns:
                      description: Passed to the plugin.
                      type: object
                      properties:
                        domain: {type: string}
                        nameservers: {type: array, items: {type: string}}
                        options: {type: array, items: {type: string}}
                        search: {type: array, items: {type: string}}
                chainedPlugins:
                  description: >-
                    CNI plugins that run after the main one on each interface, such as `tuning`. They are passed on as
                    written.
                  type: array
                  items:
                    type: object
                    required: [type]
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      type: {type: string}
                sourceRouting:
                  description: >-
                    Chains the `sbr` plugin, so that a packet leaves by the interface that has its source address. Set
                    it where one destination is reachable on several rails, or where the fabric checks source addresses.
                    Programs must then bind to an address to use a rail.
                  type: boolean
                host:
                  description: >-
                    Opts in to setting up the rails' NICs, which are brought up and given these. `{}` only brings them
                    up. It needs the `node` data plane. Networks may share a NIC where they agree on these, or only one
                    of them sets each.
                  type: object
                  properties: &host
                    mtu:
                      description: >-
                        Of the NIC, its VLAN interface and its VFs. Pods inherit it, unless `plugin.args.mtu` is
                        smaller.
                      type: integer
                      minimum: 68
                      maximum: 65535
                    subnet:
                      description: >-
                        The NICs' own addresses, IPv4 or IPv6. A NIC keeps one that it has there, with its prefix
                        length. Otherwise it gets the lowest that is not a node's, a gateway, excluded, reserved or in
                        another IPAM's pool, with the subnet's first and last going last. The node first asks by ARP, or
                        duplicate address detection, whether another machine has it. A subnet that several rails inherit
                        is divided as `spec.subnet` is. It must overlap no other rail, network, NIC or range of the
                        cluster.
                      type: string
                    pointToPoint:
                      description: >-
                        Cuts `subnet` into one /31 or /127 a link. The switch has the lower address, or with `gateway:
                        last` the upper. The default is true with `gateway: peer`.
                      type: boolean
                    vfs:
                      description: >-
                        How many SR-IOV VFs the NIC has. SR-IOV must be enabled in the BIOS and the NIC's firmware.
                        InfiniBand VFs get no GUIDs.
                      type: integer
                      minimum: 0
                      maximum: 65535
                vlan:
                  description: >-
                    The VLAN that pods are on. With macvlan or ipvlan, each rail's NIC gets the interface
                    `<NIC>.<vlan>`, or `v<digest>.<vlan>` where that exceeds 15 characters, unless the host has one for
                    that VLAN. The address from `host.subnet` goes on it. With `sriov` it is set on each VF, and
                    `host-device` refuses it.
                  type: integer
                  minimum: 0
                  maximum: 4094
                masterNets:
                  description: >-
                    The rails' host networks, in index order. Without this and `rails`, they are discovered, and
                    numbered by address.
                  type: array
                  items: {type: string}
                rails:
                  description: >-
                    The rails, in index order. A NIC must match every selector that its rail has. A node fails if two of
                    its NICs match one rail, or one matches two.
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name:
                        description: >-
                          Renaming a rail, or changing from `masterNets` to `rails`, moves no block while the same NICs
                          are selected.
                        type: string
                      supernet: {type: string, description: A range that holds an address of the NIC.}
                      interfaceName:
                        description: A shell-style pattern for the NIC's name, or a list of them.
                        x-kubernetes-preserve-unknown-fields: true
                      pciAddress:
                        description: >-
                          A shell-style pattern for its PCI address, such as `0000:18:00.0`. A VLAN or a bond has that
                          of its first port.
                        type: string
                      match:
                        description: >-
                          A JMESPath expression over its HostInterface entry, such as `rdmaDevice == 'mlx5_3'`.
                        type: string
                      deviceClass: {type: string, description: A DeviceClass. It overrides the network's.}
                      gateway:
                        description: >-
                          On a routed fabric, how each node's gateway is found. `peer` is the other end of its /31, /30
                          or /127, `first` and `last` are those of its NIC's subnet, and `route` is the one that its own
                          routes use on that NIC. These go with ipvlan `l3` or `l3s`, or with `host-device` and
                          `host-device-ipam`, where the pod gets a route to the rail's `supernet` or its part of
                          `host.subnet`. `block` is the first address of the node's block, which the switch must have.
                          It goes with macvlan, ipvlan `l2` or a VF in each pod.
                        type: string
                        enum: [route, peer, first, last, block]
                      gateways:
                        description: On a routed fabric, the leaves' addresses. A node uses the one in its NIC's subnet.
                        type: array
                        items: {type: string}
                      ipam:
                        description: >-
                          Laid over the network's `ipam`, where that is another project's, to give the rail its own
                          range or pool.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      host:
                        description: Laid over the network's host, field by field.
                        type: object
                        properties: *host
                      vlan:
                        description: It overrides the network's. 0 means untagged.
                        type: integer
                        minimum: 0
                        maximum: 4094
                      resourceName:
                        description: >-
                          The device resource that goes on the rail's NAD. The admission policy gives a pod's first
                          container one for each such rail, unless a container has a limit for it already. For `sriov`
                          the default is `<prefix>/<network>_<index>`.
                        type: string
                rdmaDevicePlugin:
                  description: Opts in to runs keeping the RDMA shared device plugin, which offers each rail's resourceName.
                  type: object
                  required: [enabled]
                  properties:
                    enabled:
                      description: >-
                        Turning it off in the last network deletes the plugin's DaemonSets, ConfigMaps and labels.
                      type: boolean
                    shares:
                      description: >-
                        How many of each resource a node offers. The default is 63. Changing this or the image restarts
                        the plugins, a tenth of the nodes at a time.
                      type: integer
                      minimum: 1
                      maximum: 10000
                    image:
                      description: >-
                        In place of `ghcr.io/mellanox/k8s-rdma-shared-dev-plugin:v1.5.3`. All networks share one plugin,
                        so those that name an image must agree.
                      type: string
                      pattern: '^\S+$'
                    imagePullSecrets:
                      description: Secrets in the namespace multinic-gitops-rdma.
                      type: array
                      items:
                        type: object
                        required: [name]
                        properties:
                          name: {type: string, minLength: 1}
                deviceClass:
                  description: Only NICs of this DeviceClass are rails.
                  type: string
                nodeSelector:
                  description: >-
                    Only Nodes with all of these labels join. A node that leaves is cleaned once its pods have ended.
                    Its blocks wait for its return, unless the rail runs out.
                  type: object
                  additionalProperties: {type: string}
                pinnedBlocks:
                  description: >-
                    Blocks kept for one node, by hostIndex on every rail or by podCIDR on one. No other node gets them.
                  type: array
                  items:
                    type: object
                    required: [node]
                    properties:
                      node: {type: string}
                      hostIndex: {type: integer, minimum: 0}
                      podCIDR: {type: string}
                namespaces:
                  description: >-
                    The namespaces that get the NADs, and whose pods may use the network. Without this and
                    `namespaceSelector`, all may. In the `daemon` data plane, the two only say where the NADs go.
                  type: array
                  items: {type: string}
                namespaceSelector:
                  description: >-
                    Further namespaces whose pods may use the network, by their labels. It is tested at admission, so it
                    covers a new namespace at once. An empty one selects all.
                  type: object
                  properties:
                    matchLabels: {type: object, additionalProperties: {type: string}}
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: {type: string}
                          operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                          values: {type: array, items: {type: string}}
                admission:
                  description: What happens to a pod that names the network, in the node and inline data planes.
                  type: object
                  properties:
                    expandedBy:
                      description: >-
                        With `external`, the policies that runs keep leave it to one of your own to turn the bare name
                        into rails. The default is `policy`.
                      type: string
                      enum: [policy, external]
                    globalNamespace:
                      description: >-
                        Whose NADs a namespace uses until a run gives it its own, and always where there are over 200
                        namespaces. The default is `default`, and empty means none. Where Multus isolates namespaces, it
                        must be one of its `globalNamespaces`.
                      type: string
                    requireReadyNode:
                      description: Whether pods get a nodeSelector for Nodes that are configured. The default is true.
                      type: boolean
                attachPolicy:
                  description: Read by upstream's daemon. It has no effect in the other data planes.
                  type: object
                  required: [strategy]
                  properties:
                    strategy: {type: string}
                    target: {type: string}
            status:
              type: object
              required: [computeResults, configStatus, discovery, lastSyncTime, message, routeStatus]
              properties:
                computeResults:
                  description: Each rail's host network, and its number of nodes.
                  type: array
                  items:
                    type: object
                    required: [netAddress, numOfHosts]
                    properties:
                      netAddress: {type: string}
                      numOfHosts: {type: integer}
                discovery:
                  type: object
                  required: [cidrProcessed, existDaemon, infoAvailable]
                  properties:
                    existDaemon: {type: integer, description: Nodes whose NICs are known.}
                    infoAvailable: {type: integer, description: Those with a NIC that could be a rail.}
                    cidrProcessed: {type: integer, description: Nodes on the fullest rail.}
                configStatus:
                  description: As with the Multi-NIC CNI operator.
                  type: string
                routeStatus:
                  description: As with the Multi-NIC CNI operator.
                  type: string
                message:
                  description: The failures that concern the network.
                  type: string
                lastSyncTime: {type: string, format: date-time, description: When the status last changed.}
                observedGeneration: {type: integer, format: int64}
                dataPlane: {type: string}
                rails: {type: integer}
                readyNodes:
                  description: How many nodes are ready, of how many, such as `3/3`.
                  type: string
                unreadyNodes:
                  description: >-
                    A node that a run does not reach stays as it was, unless it has missed a change or lacks its labels.
                  type: array
                  items: {type: string}
                nodesWithoutRails:
                  description: Selected nodes on which no NIC matches any rail.
                  type: array
                  items: {type: string}
                avoidedNodes:
                  description: The nodes that new pods are kept off, each with the indexes of the rails concerned.
                  type: object
                  additionalProperties: {type: array, items: {type: integer}}
                nodeFaults:
                  description: Why nodes are not ready, as the last run found. It keeps up to 200 different messages.
                  type: array
                  items:
                    type: object
                    required: [message, nodes]
                    properties:
                      message: {type: string}
                      nodes: {type: array, items: {type: string}}
                      rails: {type: array, items: {type: integer}, description: Their indexes. Without it all.}
                unverifiedNodes:
                  description: Nodes that failed the probes of a rollout, which waits for them.
                  type: array
                  items: {type: string}
                verification:
                  description: What the last run of the verify playbook found. The condition Verified sums it up.
                  type: object
                  properties:
                    time: {type: string, format: date-time, description: When it ran.}
                    testedNodes: {type: string, description: 'How many nodes were tested on all of their rails, such as 3/4.'}
                    pods: {type: integer, description: How many real pods started.}
                    faults:
                      description: The first 100.
                      type: array
                      items:
                        type: object
                        required: [node, rail, fault, detail]
                        properties:
                          node: {type: string, description: The Node's name.}
                          rail: {type: string, description: The rail's name or host network.}
                          fault: {type: string, description: 'Its kind, such as link or mtu.'}
                          detail: {type: string, description: The evidence and what to check.}
                quarantinedNodes:
                  description: The nodes that have failed a verification, each with the rails that stay unready until one passes.
                  type: object
                  additionalProperties:
                    type: array
                    items:
                      type: object
                      required: [rail, fault]
                      properties:
                        rail: {type: integer, description: Its index.}
                        fault: {type: string, description: The kind of fault that was found.}
                        peers:
                          description: The other ends of the paths that failed. A verification repeats the test with them.
                          type: array
                          items: {type: string}
                nonPersistentNodes:
                  description: Nodes that cannot put their routes and NIC settings back by themselves, as after a reboot.
                  type: array
                  items: {type: string}
                daemonNodes:
                  description: During a move off the daemon, the nodes that have not moved.
                  type: array
                  items: {type: string}
                podAnnotation: {type: string, description: The value of k8s.v1.cni.cncf.io/networks for every rail.}
                ledgerSerial: {type: integer, format: int64}
                collectionVersion:
                  description: The version of the collection that ran last.
                  type: string
                revision: {type: string, description: The Git revision of the last run that knew one.}
                conditions:
                  description: >-
                    `Accepted` is False while the spec, or a removal, is refused, and the last accepted spec is served
                    meanwhile. `Ready` means that a pod which starts now will work. After a warning alone, it is False
                    with the reason `Degraded`.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
