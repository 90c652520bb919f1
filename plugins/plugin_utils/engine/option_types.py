"""The types of the common options. Written by `make docs` from the modules' documentation."""

from __future__ import annotations

from typing import Any, TypedDict


class BeginOptions(TypedDict):
    lease_namespace: str
    lease_wait: int
    leaving: list[str]
    manifests: list[Any]
    revision: str | None
    role: str
    source: str


class BrakeOptions(TypedDict):
    allow_empty_manifests: bool
    max_prune_percent: int


class PodOptions(TypedDict):
    pod_concurrency: int
    pod_image: str
    pod_namespace: str
    pod_node_selector: str
    pod_spec: dict[str, Any]
    pod_timeout: int


class HardwareOptions(TypedDict):
    hosts: list[str]
    hosts_left_out: int
    pod_concurrency: int
    pod_image: str
    pod_namespace: str
    pod_node_selector: str
    pod_spec: dict[str, Any]
    pod_timeout: int
    transport: str


class ReportOptions(TypedDict):
    events: bool
    fail_on_drift: bool
    lease_namespace: str
    metrics_dir: str | None
    plan_dir: str | None
    pushgateway: str | None
    role: str
    stat: str | None
    verification: bool
