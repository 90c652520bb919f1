"""Find the cluster as kubernetes.core does. The only file that imports it or the Kubernetes client."""

from __future__ import annotations

import os
import signal
import ssl
import subprocess
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from types import SimpleNamespace
from typing import Any

from ..findings import RunError, missing_library

try:
    from kubernetes.client.rest import RESTClientObject
    from kubernetes.config import ConfigException, exec_provider, kube_config
    from urllib3.exceptions import InsecureRequestWarning
    from urllib3.util.ssl_ import create_urllib3_context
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
DEFAULT_TIMEOUT = 60
# The client's own margin is five minutes, which is all that some tokens last.
RENEW_TOKEN_BEFORE = timedelta(seconds=30)
UNVERIFIED = (
    "TLS verification is off, so whoever intercepts the connection gets the credentials, and can dictate what the "
    "nodes are told. Give the API server's CA: in AWX, in the credential's Certificate Authority data; elsewhere in "
    "the kubeconfig or K8S_AUTH_SSL_CA_CERT, without insecure-skip-tls-verify or K8S_AUTH_VERIFY_SSL=false."
)
# With the first two set the kubeconfig is not read, and so neither is its CA.
_VARIABLES = "K8S_AUTH_HOST, K8S_AUTH_API_KEY and K8S_AUTH_SSL_CA_CERT"
_PLUGIN_LOCK = threading.Lock()


@dataclass
class Endpoint:
    url: str
    pool: Any = field(repr=False)
    # Asked for each request, because tokens from exec plugins expire.
    headers: Callable[[], list[tuple[str, str]]] = field(repr=False)
    warnings: list[str] = field(default_factory=list)


def connect(options: dict[str, Any]) -> Endpoint:
    if not HAS_KUBERNETES:
        raise missing_library("kubernetes")
    if not HAS_KUBERNETES_CORE:
        raise RunError(
            "The collection kubernetes.core is missing. Run: ansible-galaxy collection install kubernetes.core"
        )
    given = next((name for name in ("kubeconfig", "context") if options.get(name)), "")
    # kubernetes.core would take the variable, and a play for one cluster would write to another.
    if given and os.environ.get("K8S_AUTH_HOST") and not options.get("host"):
        raise RunError(
            f"A {given} is given and K8S_AUTH_HOST is set, which may be two clusters. "
            f"Unset the K8S_AUTH_* variables, or leave the {given} out."
        )
    # The client read this variable on import, before the task's `environment` was in force.
    kube_config.KUBE_CONFIG_DEFAULT_LOCATION = os.environ.get("KUBECONFIG") or "~/.kube/config"
    kube_config.EXPIRY_SKEW_PREVENTION_DELAY = RENEW_TOKEN_BEFORE
    timeout = options.get("request_timeout") or DEFAULT_TIMEOUT
    try:
        auth = _create_auth_spec(**options)
        with _bounded_exec_plugin(timeout):
            configuration = _create_configuration(auth)
            configuration.connection_pool_maxsize = CONNECTIONS + 1
            pool = RESTClientObject(configuration).pool_manager
            if configuration.host.startswith("https:"):
                _load_certificates(pool.connection_pool_kw)
    except RunError:
        raise
    except ModuleNotFoundError as error:
        raise missing_library("PySocks" if error.name == "socks" else str(error.name)) from None
    except Exception as error:
        # Other errors may quote the kubeconfig, and with it a credential.
        detail = str(error) if isinstance(error, ConfigException | OSError) else type(error).__name__
        raise RunError(
            f"Cannot load credentials for the cluster: {detail.rstrip('.')}. "
            f"Check the kubeconfig (KUBECONFIG), or set {_VARIABLES} in its place."
        ) from None
    impersonation = [
        (name, value)
        for name, values in _create_headers(**options).items()
        for value in (values if isinstance(values, list) else [values])
    ]

    def headers() -> list[tuple[str, str]]:
        with _bounded_exec_plugin(timeout):
            return [*impersonation, *(("Authorization", value) for value in _authorization(auth, configuration)[:1])]

    if configuration.verify_ssl or not configuration.host.startswith("https:"):
        return Endpoint(configuration.host, pool, headers)
    # The report says it once, with the fix. urllib3 would say it in every step.
    warnings.simplefilter("ignore", InsecureRequestWarning)
    return Endpoint(configuration.host, pool, headers, [UNVERIFIED])


def _load_certificates(settings: dict[str, Any]) -> None:
    """Puts a TLS context in place of the pool's files, so that the copies of a kubeconfig's keys can go at once."""
    context = create_urllib3_context(cert_reqs=settings["cert_reqs"])
    # As kubectl verifies. From Python 3.13 on, the default refuses a CA without keyUsage, which many clusters have.
    context.verify_flags = (context.verify_flags & ~ssl.VERIFY_X509_STRICT) | ssl.VERIFY_X509_PARTIAL_CHAIN
    authority, certificate, key = (settings.pop(name, None) for name in ("ca_certs", "cert_file", "key_file"))
    if authority:
        context.load_verify_locations(authority)
    else:
        context.load_default_certs()
    if certificate:
        context.load_cert_chain(certificate, key, password="")
    settings["ssl_context"] = context


class _PluginFailed(BaseException):
    """Not an Exception, which the client would log before going on as the anonymous user."""


@contextmanager
def _bounded_exec_plugin(timeout: float) -> Iterator[None]:
    """The client has no setting for how long a kubeconfig's `exec` plugin may take, so two of its parts are swapped."""

    class Process(subprocess.Popen[str]):
        def __init__(self, arguments: list[str], **settings: Any) -> None:
            super().__init__(arguments, **settings, start_new_session=True)

        def communicate(self, *_arguments: Any, **_settings: Any) -> tuple[str, str]:
            with self:
                try:
                    return super().communicate(timeout=timeout)
                except subprocess.TimeoutExpired:
                    # With its children: a plugin is often a script around the program that hangs.
                    with suppress(ProcessLookupError):
                        os.killpg(self.pid, signal.SIGKILL)
                    raise ConfigException(
                        f"it gave no answer in {timeout:g} s, and may be waiting for a login"
                    ) from None

    class Provider(exec_provider.ExecProvider):  # type: ignore[misc]
        def run(self) -> Any:
            try:
                return super().run()
            except (ConfigException, OSError) as error:
                # Only the program's name: its arguments may hold a secret.
                raise _PluginFailed(
                    f"The kubeconfig's credential plugin {self.args[0]} failed: "
                    f"{str(error).removeprefix('exec: ').rstrip('.')}. Check that `kubectl get nodes` works here "
                    f"without a prompt, or set {_VARIABLES} in its place."
                ) from None

    # The lock also keeps eight connections from each renewing one expired token.
    with _PLUGIN_LOCK:
        originals = kube_config.ExecProvider, exec_provider.subprocess
        kube_config.ExecProvider = Provider
        exec_provider.subprocess = SimpleNamespace(PIPE=subprocess.PIPE, Popen=Process)
        try:
            yield
        except _PluginFailed as failure:
            raise RunError(str(failure)) from None
        finally:
            kube_config.ExecProvider, exec_provider.subprocess = originals
            # The client leaves its copies of keys to `atexit`, which Ansible's workers skip.
            kube_config._cleanup_temp_files()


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
