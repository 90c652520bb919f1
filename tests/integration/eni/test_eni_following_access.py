"""What the eni role advises about its keys and the cloud works when it is followed. Every peer is on loopback."""

import json
import socket
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.eni.steps.run import converge
from lab.cloud.region import _DETACHED
from lab.cloud.server import KEY_ID, KEY_SECRET
from tests.integration.eni.test_eni_sdk import NO_KEY, token_file
from tests.support.eni_site import NEVER, OURS, QUICK

pytestmark = pytest.mark.slow
KEY_FILE = f"accessKey: {KEY_ID}\naccessSecret: {KEY_SECRET}\n"
SECRETS = "/api/v1/namespaces/kube-system/secrets"


def refusal(eni, **options):
    with pytest.raises(RunError) as raised:
        eni.run(**options)
    return str(raised.value)


def serves_a_pod(eni, name="web", **options):
    eni.add_pod(name)
    result = eni.run(**options)
    assert (result.failures, result.warnings) == ("", "")
    return eni.served(name)


@pytest.mark.parametrize(
    ("advice", "mistake"),
    [
        ("Set eni_access_key_id and eni_access_key_secret", NO_KEY),
        ("needs both its id and its secret. Give both", {"access_key_secret": ""}),
        ("a foreign character. Copy it again", {"access_key_secret": f"{KEY_SECRET}\u200b"}),
        ("Check the access key's secret", {"access_key_secret": "another"}),
        ("Check eni_vpc_id and eni_region", {"vpc_id": "vpc-other"}),
    ],
)
def test_a_variable_is_put_right(eni, advice, mistake):
    assert advice in refusal(eni, **mistake)
    assert serves_a_pod(eni)


def test_an_endpoint_is_put_right(eni):
    for name in ("ecs_endpoint", "vpc_endpoint"):
        assert f"eni_{name} must be a host name, or a URL with no path" in refusal(eni, **{name: f"{eni.cloud.url}/v1"})
        # Our own port, at which nobody listens.
        with closing(socket.socket()) as closed:
            closed.bind(("127.0.0.1", 0))
            wrong = {name: f"http://127.0.0.1:{closed.getsockname()[1]}", "attempts": 1}
            assert "Check the endpoint, and the way to it" in refusal(eni, **wrong)
    assert serves_a_pod(eni)


def test_each_action_that_is_named_is_allowed_in_turn(eni):
    needed = ["ecs:DescribeNetworkInterfaces", "vpc:DescribeVSwitches", "ecs:DescribeInstanceTypes"]
    needed += ["ecs:CreateNetworkInterface", "ecs:AttachNetworkInterface"]
    eni.cloud.forbidden = {action[4:] for action in needed}
    eni.add_pod("web")
    for action in needed:
        try:
            result = eni.run()
            told = result.failures + result.warnings
        except RunError as error:
            told = str(error)
        assert f"Allow {action} in the key's RAM policy" in told
        eni.cloud.forbidden.remove(action[4:])
    assert serves_a_pod(eni, "next")
    assert eni.served("web")


def test_a_file_of_keys_is_put_right(eni, tmp_path):
    path = tmp_path / "keys"
    options = NO_KEY | {"credential_file": str(path)}
    assert "eni_credential_file" in refusal(eni, **NO_KEY)
    assert "Give a file on the controller" in refusal(eni, **options)
    path.write_text(KEY_FILE.replace("\n", " ", 1))
    assert "this is not YAML or JSON. Correct it" in refusal(eni, **options)
    path.write_text(KEY_FILE)
    assert serves_a_pod(eni, **options)

    eni.cloud.keys = {"STS.id": ("temporary", "sts-token")}
    token_file(path, "temporary")
    whole = json.loads(path.read_text())
    path.write_text(json.dumps(whole | {"security.token": whole["security.token"][:-8]}))
    assert "that its own keyring opens. Copy it again" in refusal(eni, **options)
    path.write_text(json.dumps(whole))
    assert serves_a_pod(eni, "next", **options)


def test_the_name_of_a_secret_is_put_right(eni):
    assert "eni_credential_secret" in refusal(eni, **NO_KEY)
    eni.api.call("POST", SECRETS, {"metadata": {"name": "keys"}, "stringData": {"ctrl-secret.yaml": KEY_FILE}})
    assert "Correct eni_credential_secret" in refusal(eni, **NO_KEY, credential_secret="key")
    assert serves_a_pod(eni, **NO_KEY, credential_secret="keys")


def test_the_role_is_attached_to_the_instance(eni):
    attached = set()

    class MetadataStandIn(BaseHTTPRequestHandler):
        def do_PUT(self):
            self.answer(200, "session")

        def do_GET(self):
            keys = {"AccessKeyId": "STS.id", "AccessKeySecret": "of-the-role", "SecurityToken": "sts-token"}
            self.answer(*((200, json.dumps(keys)) if self.path.rpartition("/")[2] in attached else (404, "Not Found")))

        def answer(self, status, text):
            self.send_response_only(status)
            self.end_headers()
            self.wfile.write(text.encode())

    eni.cloud.keys = {"STS.id": ("of-the-role", "sts-token")}
    with HTTPServer(("127.0.0.1", 0), MetadataStandIn) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        options = NO_KEY | {"metadata_url": f"http://127.0.0.1:{server.server_port}"}
        try:
            assert "or eni_instance_role" in refusal(eni, **options)
            assert "Attach it to the controller's instance" in refusal(eni, **options, instance_role="worker")
            attached.add("worker")
            assert serves_a_pod(eni, **options, instance_role="worker")
        finally:
            server.shutdown()


def test_the_leak_brake_lets_go_with_the_right_cluster_id_and_kubeconfig(eni, cluster):
    for number in range(3):
        eni.region.add_eni("vsw-a1", OURS | {"ack.aliyun.com": "c-other"}, age=9000)
        ours = eni.region.add_eni("vsw-a1", OURS, age=9000)
        eni.add_record(f"db-{number}", [{"eni": {"id": ours}, "allocationType": NEVER}], {"phase": "Unbind"})
    for result in (eni.run(cluster_id="c-other"), cluster.run("eni", converge, **eni.options | QUICK)):
        assert "Check eni_cluster_id and the kubeconfig" in result.failures
    assert (eni.run().failures, eni.actions(), len(eni.interfaces())) == ("", [], 6)


def test_an_interface_that_was_not_listed_yet_is_used_by_the_next_run(eni):
    eni.region.list_lag, eni.cloud.forbidden = 1000, {"AttachNetworkInterface"}
    eni.add_pod("web")
    eni.run()
    eni.cloud.forbidden = set()
    assert "is not listed by the cloud yet. Run again" in eni.run().failures
    (name,) = eni.region.created
    eni.region.enis[name].visible_at = 0
    assert eni.run().failures == ""
    assert [one["eni"]["id"] for one in eni.served("web")] == eni.region.created == [name]


def test_a_restart_ends_a_detachment_that_sticks(eni):
    name = serves_a_pod(eni)[0]["eni"]["id"]
    eni.remove_pod("web")
    eni.region.sticking = 100
    assert "or restart i-a" in eni.run(cloud_timeout=0.2, attempts=1).failures
    # The stand-in for the restart: the instance lets the interface go, with no further request.
    eni.region.sticking, sent = 0, len(eni.actions())
    eni.region.enis[name].pending = (0, _DETACHED)
    assert eni.run().failures == ""
    assert (eni.actions()[sent:], eni.interfaces(), eni.record("web")) == (["Delete"], {}, None)
