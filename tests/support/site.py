"""A cluster and its nodes, and two ways to run against them: the role's steps in this process, or a playbook."""

import json
import os
import shutil
import socket
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml

from ansible_collections.multinic.gitops.plugins.module_utils.node import Node
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.change_log import report_of
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.steps import verify
from lab.apiserver import CRDS
from lab.fabric import Fabric
from lab.light import nads_of
from lab.multus_standin import start_pod
from lab.paths import CNI_PLUGINS, RUNTIME
from tests.support import rdma
from tests.support.builders import blocks
from tests.support.cluster import Result, defaults_of, run_playbook, wait_until
from tests.support.converging import Converging, assert_no_overlap
from tests.support.multinic_run import Run
from tests.support.proxy import Proxy

OURS = "/apis/multinic.fms.io/v1"
PLURALS = ("multinicnetworks", "cidrs", "hostinterfaces", "deviceclasses", "ippools", "configs")
NADS = "/apis/k8s.cni.cncf.io/v1/namespaces/{}/network-attachment-definitions"
LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/multinic-gitops-multinic"
POLICIES = [
    f"/apis/admissionregistration.k8s.io/{group}admission{plural}"
    for group in ("v1/validating", "v1beta1/mutating")
    for plural in ("policybindings", "policies")
]
DAEMON_HOME = "multi-nic-cni-operator"
DAEMON_SET = f"/apis/apps/v1/namespaces/{DAEMON_HOME}/daemonsets/multi-nicd"
DAEMON_OBJECTS = (
    DAEMON_SET,
    *(
        f"/apis/{group}/namespaces/{DAEMON_HOME}/{plural}"
        for group, plural in (("apps/v1", "deployments"), ("coordination.k8s.io/v1", "leases"))
    ),
    f"/api/v1/namespaces/{DAEMON_HOME}/serviceaccounts",
    *(f"/apis/rbac.authorization.k8s.io/v1/{plural}/multi-nicd" for plural in ("clusterroles", "clusterrolebindings")),
)
DEFAULTS = defaults_of("multinic")


class Site(Converging):
    def __init__(self, api):
        self.api = api
        self.home = Path(tempfile.mkdtemp(dir=RUNTIME, prefix="site"))
        self.fabric = Fabric(self.home)
        self.proxy = Proxy(api)
        self._namespaces = []
        self._third_party = []
        self._crds_are_ours = True

    def build(self, shape):
        shape(self.fabric)
        for name in self.fabric.nodes:
            self.register(name)
        return self

    def register(self, name):
        self.api.register_node(name, self.fabric.nodes[name].address)

    def add_node(self, name, rails=(1, 2)):
        node = self.fabric.add_node(name)
        for rail in rails:
            self.fabric.plug(node, f"eth{rail}", f"rail{rail - 1}", f"10.0.{rail}.{len(self.fabric.nodes)}/24")
        self.register(name)
        return node

    def delete_node(self, name):
        self.api.call("DELETE", f"/api/v1/nodes/{name}")

    def add_namespace(self, name):
        self._namespaces.append(name)
        self.api.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})

    def add_pod(self, name, node, networks, namespace="default", addresses=(), phase=None, spelling="network-status"):
        """Only the API object. `attach` makes a pod that carries packets."""
        marks = {"k8s.v1.cni.cncf.io/networks": networks}
        if addresses:
            marks[f"k8s.v1.cni.cncf.io/{spelling}"] = json.dumps(
                [{"name": f"{namespace}/{networks}", "ips": addresses}]
            )
        spec = {"nodeName": node, "containers": [{"name": "main", "image": "none"}], "terminationGracePeriodSeconds": 0}
        self.api.call(
            "POST",
            f"/api/v1/namespaces/{namespace}/pods",
            {"metadata": {"name": name, "annotations": marks}, "spec": spec},
        )

        if phase:
            self.api.call("PATCH", f"/api/v1/namespaces/{namespace}/pods/{name}/status", {"status": {"phase": phase}})

    def delete_pod(self, name, namespace="default"):
        self.api.call("DELETE", f"/api/v1/namespaces/{namespace}/pods/{name}")

    def annotate(self, path, key, value):
        self.api.call("PATCH", path, {"metadata": {"annotations": {key: value}}})

    def remove_crds(self):
        self._crds_are_ours = False
        for plural in PLURALS:
            self.api.call("DELETE", f"{CRDS}/{plural}.multinic.fms.io")
        self.wait_until(lambda: len(self.api.call("GET", CRDS)["items"]) <= 1)
        self.wait_until(lambda: all(self.api.call("GET", f"{OURS}/{plural}") is None for plural in PLURALS))

    def install_crd(self, path):
        crd = yaml.safe_load(path.read_text())
        self.api.call("POST", CRDS, crd)
        self.api.wait_for(
            f"/apis/{crd['spec']['group']}/{crd['spec']['versions'][0]['name']}/{crd['spec']['names']['plural']}"
        )
        self._third_party.append(crd["metadata"]["name"])

    wait_until = staticmethod(wait_until)

    def create(self, manifest):
        """As kubectl would."""
        spec = manifest["spec"] | ({"ipam": json.dumps(manifest["spec"]["ipam"])} if "ipam" in manifest["spec"] else {})
        self.api.call("POST", f"{OURS}/{manifest['kind'].lower()}s", manifest | {"spec": spec})

    @contextmanager
    def kernel_events(self, name):
        """Every change to the node's IPv4 routes and rules, however brief."""
        with self.fabric.nodes[name].netns.entered():
            monitor = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK)
        events, words = [], {24: "new route", 25: "deleted route", 32: "new rule", 33: "deleted rule"}
        with monitor:
            monitor.bind((0, 0x40 | 0x80))
            yield events
            with suppress(BlockingIOError):
                while True:
                    events.append(words[int.from_bytes(monitor.recv(8192)[4:6], sys.byteorder)])

    def start(self, *manifests, **options):
        return Run(self, manifests, **options).begin()

    def run(self, *manifests, **options):
        return self.start(*manifests, **options).finish()

    def verify(self, **options):
        run = self.start(check=True, **options)
        verify.begin(run.client, run.workspace, run.options)
        run.plan().probe()
        return Result(report_of(run.workspace), [], []), json.loads((self.home / "multinic-verify.json").read_text())

    def playbook_command(self, *arguments, name="multinic.gitops.multinic", hosts=None, **variables):
        if hosts is None:
            hosts = {node.name: self.host_variables(node) for node in self.fabric.nodes.values()}
        inventory = self.home / "inventory.json"
        inventory.write_text(json.dumps({"all": {"vars": variables}, "multinic_nodes": {"hosts": hosts}}))
        return ["ansible-playbook", name, "-i", str(inventory), *arguments]

    def playbook(self, *arguments, environment=None, **options):
        environment = self.environment() if environment is None else environment
        return run_playbook(self.playbook_command(*arguments, **options), environment, self.home)

    def environment(self, credentials=True):
        temporary = {"ANSIBLE_LOCAL_TEMP": str(self.home / "local"), "ANSIBLE_REMOTE_TMP": str(self.home / "remote")}
        found = {"K8S_AUTH_HOST": self.proxy.url, "K8S_AUTH_API_KEY": self.api.token} if credentials else {}
        # Never the developer's own kubeconfig.
        return os.environ | temporary | {"KUBECONFIG": str(self.home / "none")} | found

    def host_variables(self, node, local=True):
        connection = {"ansible_connection": "local", "ansible_pipelining": True} if local else {}
        return connection | {
            "ansible_python_interpreter": str(node.python) if local else sys.executable,
            "multinic_cni_conf_dir": str(node.conf_dir),
            "multinic_cni_data_dir": str(node.data_dir),
            "multinic_cni_bin_dir": str(CNI_PLUGINS),
            "multinic_rt_tables": str(node.home / "rt_tables"),
            "multinic_unit_dir": str(node.unit_dir),
        }

    def agent(self, name):
        node = self.fabric.nodes[name]
        return Node(str(node.conf_dir), str(node.data_dir), str(node.unit_dir), str(node.home / "rt_tables"))

    def inspect(self, name):
        node = self.fabric.nodes[name]
        with node.netns.entered():
            return self.agent(name).inspect(node.home / "sys", [str(node.home / "bin")])

    def get(self, plural, name="train"):
        return self.api.call("GET", f"{OURS}/{plural}/{name}")

    def status(self, name="train"):
        return self.get("multinicnetworks", name)["status"]

    def blocks(self, name="train", retired=False):
        return blocks(self.get("cidrs", name), retired)

    def nads(self):
        items = self.api.call("GET", "/apis/k8s.cni.cncf.io/v1/network-attachment-definitions")["items"]
        return sorted(f"{nad['metadata']['namespace']}/{nad['metadata']['name']}" for nad in items)

    def files(self, name):
        return {path.name: json.loads(path.read_text()) for path in self.fabric.nodes[name].conf_dir.glob("*.conflist")}

    def routes(self, name):
        lines = self.fabric.nodes[name].netns.ip("route show table all proto 177").splitlines()
        return sorted(" ".join(line.split()[:5]) for line in lines)

    def rules(self, name):
        return [line for line in self.fabric.nodes[name].netns.ip("rule show").splitlines() if "proto 177" in line]

    def attach(self, name="train", nodes=None, namespace="default"):
        annotation = self.status(name)["podAnnotation"]
        chosen = [self.fabric.nodes[node] for node in nodes or self.fabric.nodes]
        return [start_pod(self.fabric, node, annotation, nads_of(self.api), namespace) for node in chosen]

    def expire_lease(self):
        """As if its duration had passed."""
        self.api.call("PATCH", LEASE, {"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}})

    def restore(self, ledger, status, *newer_nodes):
        """What a restore of etcd does to train: the same UIDs, and nothing of the nodes that joined since."""
        self.api.call("PUT", f"{OURS}/cidrs/train", self.get("cidrs") | {"spec": ledger})
        self.api.call("PUT", f"{OURS}/multinicnetworks/train/status", self.get("multinicnetworks") | {"status": status})
        for node in newer_nodes:
            self.delete_node(node)
            self.api.call("DELETE", f"{OURS}/hostinterfaces/{node}")

    def restart_api_servers(self):
        """As the next run sees it: none that is running now was known to the last."""
        assert self.api.call("GET", LEASE)["metadata"]["annotations"]["multinic.fms.io/api-servers"]
        self.annotate(LEASE, "multinic.fms.io/api-servers", "another")

    def assert_no_address_is_out_twice(self, ignore=()):
        """In the ledgers, and in the files that the nodes really have."""
        ledgers = (self.api.call("GET", f"{OURS}/cidrs") or {"items": []})["items"]
        assert_no_overlap(ledgers, [self.files(name) for name in self.fabric.nodes.keys() - set(ignore)])

    def close(self):
        self.proxy.close()
        self.fabric.close()
        shutil.rmtree(self.home)
        for plural in PLURALS:
            # The answer lists what was deleted, or is waiting to be.
            for held in (self.api.call("DELETE", f"{OURS}/{plural}") or {}).get("items") or ():
                if held["metadata"].get("finalizers"):
                    self.api.call(
                        "PATCH", f"{OURS}/{plural}/{held['metadata']['name']}", {"metadata": {"finalizers": None}}
                    )
        for name in self._third_party:
            self.api.call("DELETE", f"{CRDS}/{name}")
            self.wait_until(lambda name=name: self.api.call("GET", f"{CRDS}/{name}") is None)
        if not self._crds_are_ours:
            self.remove_crds()
        if self.api.call("GET", f"/api/v1/namespaces/{DAEMON_HOME}"):
            self._namespaces.append(DAEMON_HOME)
            for form in DAEMON_OBJECTS:
                self.api.call("DELETE", form)
        if self.api.call("GET", f"/api/v1/namespaces/{rdma.HOME}"):
            self._namespaces.append(rdma.HOME)
            for path in (rdma.DAEMON_SETS, rdma.CONFIG_MAPS):
                self.api.call("DELETE", path)
        namespaces = {"default", *self._namespaces, *(nad.partition("/")[0] for nad in self.nads())}
        paths = [LEASE, "/api/v1/nodes", *POLICIES]
        for path in paths + [form.format(name) for name in namespaces for form in (NADS, "/api/v1/namespaces/{}/pods")]:
            self.api.call("DELETE", path)
        for name in set(self._namespaces):
            # No controller is there to finish the deletion.
            self.api.call("DELETE", f"/api/v1/namespaces/{name}")
            self.api.call(
                "PUT",
                f"/api/v1/namespaces/{name}/finalize",
                self.api.call("GET", f"/api/v1/namespaces/{name}") | {"spec": {}},
            )
            self.api.call("DELETE", f"/api/v1/namespaces/{name}")
