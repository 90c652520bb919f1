"""Exec credential plugins, and the warning about unverified TLS. Nothing here opens a connection."""

import json
import os

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.effects.credentials import UNVERIFIED, connect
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
