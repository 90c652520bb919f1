"""Find the cluster as kubernetes.core does. The only file that imports it or the Kubernetes client."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..findings import RunError, missing_library

try:
    from kubernetes.client.rest import RESTClientObject
    from kubernetes.config import ConfigException, kube_config
except ImportError:
    HAS_KUBERNETES = False
else:
    HAS_KUBERNETES = True

try:
    # Its public entry point would run API discovery, which is slow and has no timeout.
    from ansible_collections.kubernetes.core.plugins.module_utils.k8s.client import (
        _create_auth_spec,
        _create_configuration,
        _create_headers,
    )
except ImportError:
    HAS_KUBERNETES_CORE = False
else:
    HAS_KUBERNETES_CORE = True

CONNECTIONS = 8


@dataclass
class Endpoint:
    url: str
    pool: Any = field(repr=False)
    # Asked for each request, because tokens from exec plugins expire.
    headers: Callable[[], list[tuple[str, str]]] = field(repr=False)


def connect(options: dict[str, Any]) -> Endpoint:
    if not HAS_KUBERNETES:
        raise missing_library("kubernetes")
    if not HAS_KUBERNETES_CORE:
        raise RunError(
            "The collection kubernetes.core is missing. Run: ansible-galaxy collection install kubernetes.core"
        )
    # The client read this variable on import, before the task's `environment` was in force.
    kube_config.KUBE_CONFIG_DEFAULT_LOCATION = os.environ.get("KUBECONFIG") or "~/.kube/config"
    try:
        auth = _create_auth_spec(**options)
        configuration = _create_configuration(auth)
        configuration.connection_pool_maxsize = CONNECTIONS + 1
        pool = RESTClientObject(configuration).pool_manager
    except Exception as error:
        # Other errors may quote the kubeconfig, and with it a credential.
        detail = str(error) if isinstance(error, ConfigException | OSError) else type(error).__name__
        raise RunError(
            f"Cannot load credentials for the cluster: {detail.rstrip('.')}. "
            "Check the kubeconfig (KUBECONFIG), or set K8S_AUTH_HOST and K8S_AUTH_API_KEY."
        ) from None
    impersonation = [
        (name, value)
        for name, values in _create_headers(**options).items()
        for value in (values if isinstance(values, list) else [values])
    ]

    def headers() -> list[tuple[str, str]]:
        return [*impersonation, *(("Authorization", value) for value in _authorization(auth, configuration)[:1])]

    return Endpoint(configuration.host, pool, headers)


def _authorization(auth: dict[str, Any], configuration: Any) -> list[str]:
    # Newer clients would prefer the kubeconfig's token to one that is given outright.
    if auth.get("api_key"):
        values = [f"Bearer {auth['api_key']}"]
    elif auth.get("username") and auth.get("password"):
        values = [configuration.get_basic_auth_token()]
    else:
        values = [setting["value"] for setting in configuration.auth_settings().values() if setting["value"]]
    # A line break would make the HTTP library quote the header in its error.
    return [" ".join(value.split()) for value in values]
