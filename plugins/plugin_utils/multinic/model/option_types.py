"""The types of this role's options. Written by `make docs` from the modules' documentation."""

from __future__ import annotations

from typing import Any, TypedDict


class VerifyOptions(TypedDict):
    batch: int | None
    events: bool
    lease_wait: int
    phase: str
    report_dir: str | None
    transport: str
    verify_namespace: str
    verify_pods: bool
    verify_quarantine: bool
    verify_record: bool


class TopologyOptions(TypedDict):
    group: str
    hosts: list[str]
    hosts_left_out: int
    kueue_file: str
    lldp_wait: int
    pod_concurrency: int
    pod_image: str
    pod_namespace: str
    pod_node_selector: str
    pod_spec: dict[str, Any]
    pod_timeout: int
    transport: str


class ChooseOptions(TypedDict):
    full_visit_after: int
    group: str
    hosts: list[str]
    hosts_left_out: int
    pod_node_selector: str
    quick_visits: int | None
    transport: str


class PlanOptions(TypedDict):
    allow_empty_manifests: bool
    allow_foreign_nodes: list[str]
    allow_removal_in_use: list[str]
    allow_renumber: list[str]
    allow_route_flush: list[str]
    batch_size: str
    cni_bin_dir: str
    cni_conf_dir: str
    cni_data_dir: str
    daemon_namespace: str
    decommission_nodes: list[str]
    device_plugin_wait: int
    export_dir: str | None
    group: str
    hosts: list[str]
    hosts_left_out: int
    kyverno: bool
    linger: int
    max_prune_percent: int
    max_unreachable_percent: int
    platform: str
    platform_version: str
    pod_concurrency: int
    pod_image: str
    pod_namespace: str
    pod_node_selector: str
    pod_spec: dict[str, Any]
    pod_timeout: int
    publish: bool
    release_after: int | None
    release_networks: list[str]
    release_nodes: list[str]
    repair_allocations: bool
    replace_nodes: dict[str, Any]
    reserved_ranges: list[str]
    rt_tables: str
    sriov_namespace: str
    transport: str
    unit_dir: str
    verify_bandwidth: bool
    verify_batches: bool
    verify_rdma: str
    verify_slow_percent: int


class PublishOptions(TypedDict):
    device_plugin_wait: int
    export_dir: str | None
