"""Exec credential plugins, certificates, and the warning about unverified TLS."""

import base64
import json
import os
import ssl
import subprocess
import sys
import tempfile
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import urllib3

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api import credentials
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api.client import Client
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api.credentials import UNVERIFIED, connect
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError

SERVER = "https://127.0.0.1:6443"
VERSION = "client.authentication.k8s.io/v1"


def answer(**status):
    return f"echo '{json.dumps({'apiVersion': VERSION, 'kind': 'ExecCredential', 'status': status})}'"


def kubeconfig(tmp_path, user, **cluster):
    config = {
        "clusters": [{"name": "one", "cluster": {"server": SERVER, **cluster}}],
        "users": [{"name": "one", "user": user}],
        "contexts": [{"name": "one", "context": {"cluster": "one", "user": "one"}}],
        "current-context": "one",
    }
    (tmp_path / "config").write_text(json.dumps(config))
    return str(tmp_path / "config")


def with_plugin(tmp_path, script, timeout=30, command="sh"):
    user = {"exec": {"apiVersion": VERSION, "command": command, "args": ["-c", script, "secret-argument"]}}
    return connect({"kubeconfig": kubeconfig(tmp_path, user), "request_timeout": timeout})


def test_a_plugins_token_is_used(tmp_path):
    assert with_plugin(tmp_path, answer(token="first")).headers() == [("Authorization", "Bearer first")]


def test_a_plugin_that_hangs_is_ended_with_its_children(tmp_path):
    os.mkfifo(tmp_path / "alive")
    alive = os.open(tmp_path / "alive", os.O_RDONLY | os.O_NONBLOCK)
    with pytest.raises(RunError, match=r"plugin sh failed: it gave no answer in 2 s.*kubectl get nodes"):
        with_plugin(tmp_path, "(echo started; sleep 20; echo survived) > alive & wait", timeout=2)
    os.set_blocking(alive, True)
    with os.fdopen(alive) as stream:
        # The pipe closes when the last child has gone.
        assert stream.read() == "started\n"


def test_renewing_an_expired_token_is_bounded_too(tmp_path):
    expired = answer(token="old", expirationTimestamp="2020-01-01T00:00:00Z")
    endpoint = with_plugin(tmp_path, f"if test -e hang; then sleep 60; fi; {expired}", timeout=2)
    (tmp_path / "hang").touch()
    with pytest.raises(RunError, match="no answer in 2 s"):
        endpoint.headers()


@pytest.mark.parametrize(
    ("command", "script", "reason"),
    [
        (
            "sh",
            "echo secret-output; echo 'The session has expired.' >&2; exit 3",
            "returned 3. The session has expired",
        ),
        ("sh", "echo secret-output", "failed to decode"),
        ("./not-installed", "", "No such file"),
    ],
)
def test_a_failed_plugin_is_named_instead_of_going_on_anonymously(tmp_path, command, script, reason):
    with pytest.raises(RunError, match=f"credential plugin {command} failed: .*{reason}") as caught:
        with_plugin(tmp_path, script, command=command)
    assert "secret" not in str(caught.value)


def test_every_way_to_turn_verification_off_is_warned_of(tmp_path, monkeypatch):
    direct = {"host": SERVER, "api_key": "token"}
    skipping = kubeconfig(tmp_path, {"token": "token"}, **{"insecure-skip-tls-verify": True})
    assert connect(direct | {"validate_certs": True}).warnings == []
    assert connect(direct | {"validate_certs": False}).warnings == [UNVERIFIED]
    assert connect({"kubeconfig": skipping}).warnings == [UNVERIFIED]
    # What AWX sets for a credential without a CA.
    monkeypatch.setenv("K8S_AUTH_VERIFY_SSL", "False")
    assert connect(direct).warnings == [UNVERIFIED]


def test_a_token_of_a_few_minutes_is_used_again(tmp_path):
    expiry = (datetime.now(UTC) + timedelta(seconds=280)).strftime("%Y-%m-%dT%H:%M:%SZ")
    endpoint = with_plugin(tmp_path, f"echo >> calls; {answer(token='brief', expirationTimestamp=expiry)}")
    assert [endpoint.headers() for _request in range(3)] == [[("Authorization", "Bearer brief")]] * 3
    assert (tmp_path / "calls").read_text() == "\n"


@pytest.mark.filterwarnings("ignore::urllib3.exceptions.DependencyWarning")
def test_a_socks_proxy_names_the_library_that_it_needs(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "socks", None)
    monkeypatch.delitem(sys.modules, "urllib3.contrib.socks", raising=False)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(RunError, match="pip install PySocks"):
        connect({"kubeconfig": kubeconfig(tmp_path, {"token": "t"}, **{"proxy-url": "socks5://127.0.0.1:1080"})})


def certify(directory, name, *options):
    """Returns the certificate and its key as a kubeconfig holds them. OpenSSL gives it no keyUsage."""
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
    command = ["openssl", "req", "-x509", *key, "-out", f"{name}.crt", "-subj", f"/CN={name}", *options]
    subprocess.run(command, cwd=directory, check=True, capture_output=True)
    return [base64.b64encode((directory / f"{name}.{part}").read_bytes()).decode() for part in ("crt", "key")]


def test_keys_leave_no_copy_and_a_ca_without_key_usage_is_verified_against(tmp_path, monkeypatch):
    authority, other = certify(tmp_path, "ca")[0], certify(tmp_path, "other")[0]
    signed = ("-CA", "ca.crt", "-CAkey", "ca.key")
    certify(tmp_path, "server", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    user = dict(zip(("client-certificate-data", "client-key-data"), certify(tmp_path, "client", *signed), strict=True))
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))

    def strict_as_from_python_3_13(**settings):
        context = urllib3.util.ssl_.create_urllib3_context(**settings)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(credentials, "create_urllib3_context", strict_as_from_python_3_13)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
    context.load_verify_locations(tmp_path / "ca.crt")
    context.verify_mode = ssl.CERT_REQUIRED
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def ask(trusted, host="127.0.0.1"):
            cluster = {"server": f"https://{host}:{server.server_port}", "certificate-authority-data": trusted}
            endpoint = connect({"kubeconfig": kubeconfig(tmp_path, user, **cluster)})
            assert list((tmp_path / "temporary").iterdir()) == []
            return endpoint.pool.request("GET", endpoint.url, retries=False, timeout=30).status

        try:
            # The handler knows no method, and is reached only with the client's certificate.
            assert ask(authority) == 501
            for wrong in ((other,), (authority, "localhost")):
                with pytest.raises(urllib3.exceptions.SSLError, match="CERTIFICATE_VERIFY_FAILED"):
                    ask(*wrong)
            # Asking again would not help.
            cluster = {"server": f"https://127.0.0.1:{server.server_port}", "certificate-authority-data": other}
            waits, endpoint = [], connect({"kubeconfig": kubeconfig(tmp_path, user, **cluster)})
            with pytest.raises(RunError, match="No usable answer"):
                Client(endpoint, 30, sleep=waits.append).get("/version")
            assert waits == []
        finally:
            server.shutdown()
