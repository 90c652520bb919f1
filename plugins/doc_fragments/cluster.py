from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  kubeconfig:
    description: The path of a kubeconfig file, or its content as a dictionary.
    type: raw
  context:
    description: The context to use from the kubeconfig.
    type: str
  host:
    description: The API server's URL.
    type: str
  api_key:
    description: A bearer token.
    type: str
  ca_cert:
    description: The file of the CA that signed the API server's certificate.
    type: path
  client_cert:
    description: A client certificate file.
    type: path
  client_key:
    description: Its key file.
    type: path
  validate_certs:
    description: Whether to verify the API server's certificate.
    type: bool
  request_timeout:
    description: >-
      Seconds to wait for each answer of the API server. A kubeconfig's C(exec) plugin gets as long, and cannot prompt.
      A request is tried six times, with backoff, on 429, 5xx, resets and timeouts, and honours C(Retry-After) up to 30
      seconds.
    type: float
    default: 60
notes:
  - Credentials are found as by kubernetes.core. These options come first, then its C(K8S_AUTH_*) variables (also from
    the task's C(environment)), then the pod's service account, then C(KUBECONFIG) or C(~/.kube/config).
  - O(kubeconfig) and O(context) are refused beside C(K8S_AUTH_HOST), which may be another cluster.
  - The action group C(group/multinic.gitops.cluster) sets them for all steps through C(module_defaults).
requirements:
  - jmespath, kubernetes and netaddr on the controller
"""

    BEGIN = r"""
options:
  manifests:
    description: >-
      Files, directories and inline objects. Relative paths start at the working directory. With none, the cluster's own
      resources are the intent, and none of them is pruned. Directories are read recursively, for every C(.yaml),
      C(.yml) and C(.json) file that is not hidden. Other kinds are ignored, and kustomize is not run. A file or an
      inline object may have 16 MiB and 1,000,000 values with its aliases expanded, 1,000 aliases and 64 levels.
    type: list
    elements: raw
    default: []
  source:
    description: Marks the resources that this run applies. A run prunes only those of its own source.
    type: str
    default: default
  revision:
    description: The Git revision for the status. By default, that of the first path in O(manifests).
    type: str
  lease_namespace:
    description: The namespace of the Lease. Every runner of a cluster must use the same.
    type: str
    default: kube-system
  lease_wait:
    description: Seconds to wait for another run to end.
    type: int
    default: 120
"""

    PLAN = r"""
options:
  max_prune_percent:
    description: The share of a kind's objects that one run may delete.
    type: int
    default: 50
  allow_empty_manifests:
    description: Prune even though a manifests path holds nothing.
    type: bool
    default: false
"""

    PUBLISH = r"""
options:
  device_plugin_wait:
    description:
      - Seconds to wait for Nodes to offer their resources, where this run has started the RDMA device plugin.
      - A Node that offers none by then is not ready.
    type: int
    default: 120
  export_dir:
    description: A directory on the controller for each network's switch routes and RDMA device plugin config.
    type: path
"""
