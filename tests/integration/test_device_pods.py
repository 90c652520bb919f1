"""One table of pods, through the filter and through the API server's admission policies."""

from contextlib import closing
from copy import deepcopy

import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.multinic.gitops.plugins.filter.device_plugins import FilterModule
from ansible_collections.multinic.gitops.plugins.plugin_utils.device_plugins.steps.run import converge
from lab.apiserver import CRDS
from tests.support.cluster import Cluster, wait_until
from tests.support.devices import conditions, mapping, plugin, plugin_path, render_offline, upstream

mutate = FilterModule().filters()["mutate_device_pods"]
ROLE = "device_plugins"
EPC, ENCLAVE, PROVISION = (f"sgx.intel.com/{name}" for name in ("epc", "enclave", "provision"))
BOARD, CARD, ZIP, HASH = "b0" * 16, "ca" * 16, "21" * 16, "fb" * 16
MAPPINGS = [
    mapping("zip", interfaceId=BOARD, afuId=ZIP, mode="region"),
    mapping("hash", interfaceId=BOARD, afuId=HASH, mode="region"),
    mapping("card.hash", interfaceId=CARD, afuId=HASH, mode="region"),
    mapping("fixed", interfaceId="fbfffefb", afuId="ffbe0123", mode="af"),
    mapping("bare", interfaceId=BOARD),
    mapping("zip", "other", interfaceId=CARD),
]
INTENT = [plugin("sgx"), *MAPPINGS]
ON_BOARD, ON_CARD = f"region-{BOARD}", f"region-{CARD}"
AESMD = {"sgx.intel.com/quote-provider": "aesmd"}
SOCKET, ADDRESS = {"name": "aesmd-socket", "mountPath": "/var/run/aesmd"}, {"name": "SGX_AESM_ADDR", "value": "1"}
ON_NODE = {"name": "aesmd-socket", "hostPath": {"path": "/var/run/aesmd", "type": "DirectoryOrCreate"}}
OWN_ENV = [
    {"name": "Z", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b", "optional": True}}},
    {"name": "A", "value": 'say "$(Z)" \\'},
]
OWN_VOLUME, OWN_MOUNT = {"name": "own", "emptyDir": {}}, {"name": "own", "mountPath": "/own"}
APPARMOR = {"securityContext": {"appArmorProfile": {"type": "RuntimeDefault"}}}


def container(limits, name="main", requests=None, **fields):
    resources = {"limits": limits} | ({"requests": requests} if requests else {})
    return {"name": name, "image": "a", "resources": resources, **fields}


def pod(*containers, annotations=None, namespace="default", **spec):
    metadata = {"name": "a", "namespace": namespace} | ({"annotations": annotations} if annotations else {})
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": list(containers), **spec}}


def fpga(**amounts):
    return {f"fpga.intel.com/{name}": amount for name, amount in amounts.items()}


def programs(*pairs):
    return [
        {"name": f"FPGA_{variable}_{number}", "value": pair[position]}
        for position, variable in ((1, "AFU"), (0, "REGION"))
        for number, pair in enumerate(pairs, 1)
    ]


def enclave(size, name="main", provision=False, **fields):
    return container({EPC: size, ENCLAVE: 1} | ({PROVISION: 1} if provision else {}), name, **fields)


def sized(size, expected):
    return pod(container({EPC: size})), pod(enclave(size), annotations={EPC: expected} if expected else None)


CLIENT = {"env": [ADDRESS], "volumeMounts": [SOCKET]}
PLAIN = pod(container({"cpu": 1, "example.com/epc": 1}, env=programs((BOARD, ZIP))), annotations=AESMD)
# A pod, and what becomes of it: another pod, the words of our refusal, or None where Kubernetes itself refuses it.
CASES = {
    "no device": (PLAIN, PLAIN),
    "no resources": (pod({"name": "a", "image": "a"}),) * 2,
    "init containers are skipped": (pod(container({}), initContainers=[container({EPC: 1}, "init")]),) * 2,
    "an enclave without memory": (pod(container({ENCLAVE: 1})),) * 2,
    **{
        f"{size} of epc": sized(size, expected)
        for size, expected in (
            ("1.5Gi", "1536Mi"),
            (2048, "2Ki"),
            ("1k", "1k"),
            ("2k", "2000"),
            ("1e3", "1k"),
            (0, None),
        )
    },
    "epc is summed": (
        pod(container({EPC: "512Ki"}), container({}, "b"), container({EPC: "512Ki"}, "c"), annotations={EPC: "9"}),
        pod(enclave("512Ki"), container({}, "b"), enclave("512Ki", "c"), annotations={EPC: "1Mi"}),
    ),
    "quotes in process": (
        pod(container({EPC: 1}), container({EPC: 1}, "b"), annotations={"sgx.intel.com/quote-provider": "b"}),
        pod(enclave(1), enclave(1, "b", True), annotations={"sgx.intel.com/quote-provider": "b", EPC: "2"}),
    ),
    "aesmd on the node": (
        pod(container({EPC: 1}), container({}, "aesmd"), annotations=AESMD),
        pod(enclave(1, **CLIENT), container({}, "aesmd"), annotations=AESMD | {EPC: "1"}, volumes=[ON_NODE]),
    ),
    "aesmd itself": (
        pod(container({EPC: 1}, "aesmd"), annotations=AESMD),
        pod(enclave(1, "aesmd", True, **CLIENT), annotations=AESMD | {EPC: "1"}, volumes=[ON_NODE]),
    ),
    "aesmd as a sidecar, beside fields of the user's": (
        pod(
            container({EPC: 1}, env=OWN_ENV, volumeMounts=[OWN_MOUNT], **APPARMOR),
            container({EPC: 1}, "aesmd"),
            annotations=AESMD,
            volumes=[OWN_VOLUME],
            **APPARMOR,
        ),
        pod(
            enclave(1, env=[*OWN_ENV, ADDRESS], volumeMounts=[OWN_MOUNT, SOCKET], **APPARMOR),
            enclave(1, "aesmd", True, **CLIENT),
            annotations=AESMD | {EPC: "2"},
            volumes=[OWN_VOLUME, {"name": "aesmd-socket", "emptyDir": {"medium": "Memory"}}],
            **APPARMOR,
        ),
    ),
    "the user's own socket": (
        pod(
            container({EPC: 1}, volumeMounts=[SOCKET]),
            annotations=AESMD,
            volumes=[OWN_VOLUME | {"name": SOCKET["name"]}],
        ),
        pod(enclave(1, **CLIENT), annotations=AESMD | {EPC: "1"}, volumes=[OWN_VOLUME | {"name": SOCKET["name"]}]),
    ),
    "half a byte": (pod(container({EPC: "500m"})), None),
    "unequal enclaves": (pod(container({EPC: 1, ENCLAVE: 2}, requests={ENCLAVE: 1})), None),
    "a request alone": (pod(container({}, requests={EPC: 1})), None),
    "a function": (
        pod(container(fpga(fixed=2) | {"cpu": 2}, requests={"cpu": "100m"}, env=programs((CARD, ZIP)))),
        pod(
            container(
                fpga(**{"af-fbf.ffb.-__--_--ASM": 2}) | {"cpu": 2}, requests={"cpu": "100m"}, env=programs((CARD, ZIP))
            )
        ),
    ),
    "a region": (pod(container(fpga(bare=1))), pod(container(fpga(**{ON_BOARD: 1})))),
    "programmed regions are summed, and numbered by name": (
        pod(container(fpga(zip=2, hash=1, **{"card.hash": 1}))),
        pod(
            container(fpga(**{ON_BOARD: 3, ON_CARD: 1}), env=programs((CARD, HASH), (BOARD, HASH), *[(BOARD, ZIP)] * 2))
        ),
    ),
    "the user's variables stay, in order, except reserved ones": (
        pod(container(fpga(zip=1), env=OWN_ENV + programs((CARD, HASH), (CARD, HASH)), **APPARMOR)),
        pod(container(fpga(**{ON_BOARD: 1}), env=programs((BOARD, ZIP)) + OWN_ENV, **APPARMOR)),
    ),
    "a mode for each container": (
        pod(container({}), container(fpga(bare=1), "b"), container(fpga(zip=1), "c")),
        pod(
            container({}),
            container(fpga(**{ON_BOARD: 1}), "b"),
            container(fpga(**{ON_BOARD: 1}), "c", env=programs((BOARD, ZIP))),
        ),
    ),
    "a real name beside a mapping": (
        pod(container(fpga(zip=1, **{ON_BOARD: 1}))),
        pod(container(fpga(**{ON_BOARD: 2}), env=programs((BOARD, ZIP)))),
    ),
    "the most regions": (
        pod(container(fpga(zip=62, hash=1, **{"card.hash": 1}))),
        pod(
            container(
                fpga(**{ON_BOARD: 63, ON_CARD: 1}), env=programs((CARD, HASH), (BOARD, HASH), *[(BOARD, ZIP)] * 62)
            )
        ),
    ),
    "both devices": (
        pod(container(fpga(zip=1) | {EPC: 1}), annotations={"a": "b"}),
        pod(
            container(fpga(**{ON_BOARD: 1}) | {EPC: 1, ENCLAVE: 1}, env=programs((BOARD, ZIP))),
            annotations={"a": "b", EPC: "1"},
        ),
    ),
    "both devices, and aesmd": (
        pod(container(fpga(zip=1) | {EPC: 1}), annotations=AESMD),
        pod(
            container(
                fpga(**{ON_BOARD: 1}) | {EPC: 1, ENCLAVE: 1},
                env=[*programs((BOARD, ZIP)), ADDRESS],
                volumeMounts=[SOCKET],
            ),
            annotations=AESMD | {EPC: "1"},
            volumes=[ON_NODE],
        ),
    ),
    "another namespace's mapping": (
        pod(container(fpga(zip=1)), namespace="other"),
        pod(container(fpga(**{ON_CARD: 1})), namespace="other"),
    ),
    "not this namespace's": (pod(container(fpga(hash=1)), namespace="other"), "asks for fpga.intel.com/hash, which"),
    "no mappings at all": (pod(container(fpga(zip=1)), namespace="kube-public"), "has no mapping in the pod's"),
    "unknown names": (pod(container(fpga(zip=1)), container(fpga(y=1, x=1), "b")), "b asks for fpga.intel.com/x,"),
    "two modes": (pod(container(fpga(zip=1, bare=1))), "more than one mode"),
    "too many regions": (pod(container(fpga(zip=64, hash=1))), "more than 64 regions"),
    "half an FPGA": (pod(container(fpga(zip="0.5", hash="0.5"))), None),
    "unequal FPGAs": (pod(container(fpga(zip=2), requests=fpga(zip=1))), None),
}


def admit(cluster, manifest):
    namespace = manifest["metadata"].get("namespace", "default")
    answer = render_offline(cluster.api, f"/api/v1/namespaces/{namespace}/pods", manifest)
    return answer if isinstance(answer, str) else (answer["metadata"].get("annotations"), answer["spec"])


def serve(cluster, *intent, until):
    cluster.converge(ROLE, converge, *intent, max_prune_percent=100)
    wait_until(until)


@pytest.fixture(scope="module")
def unaided(cluster):
    """Each expected pod and each result of the filter, as the API server stores it before there are policies."""
    cluster.api.call("POST", "/api/v1/namespaces", {"metadata": {"name": "other"}})
    stored = {
        name: (admit(cluster, expected), admit(cluster, mutate(given, MAPPINGS)))
        for name, (given, expected) in CASES.items()
        if isinstance(expected, dict)
    }
    mutated, refused = (
        ("both devices", "another namespace's mapping"),
        ("two modes", "not this namespace's", "no mappings at all"),
    )
    serve(
        cluster,
        *INTENT,
        until=lambda: (
            all(admit(cluster, CASES[name][0]) == stored[name][0] for name in mutated)
            and all(isinstance(admit(cluster, CASES[name][0]), str) for name in refused)
        ),
    )
    return stored


@pytest.mark.parametrize("name", CASES)
def test_the_filter_and_the_api_server_agree(cluster, unaided, name):
    given, expected = CASES[name]
    admitted = admit(cluster, given)
    if isinstance(expected, dict):
        assert isinstance(admitted, tuple), admitted
        assert (admitted, admitted) == unaided[name]
        once = mutate(given, MAPPINGS)
        assert (mutate(once, MAPPINGS), admit(cluster, once)) == (once, admitted)
        assert expected != given or once == given
    else:
        with pytest.raises(AnsibleFilterError) as refusal:
            mutate(given, MAPPINGS)
        assert (expected or 'Pod "a" is invalid') in admitted
        assert expected is None or refusal.value.message.partition(" Give it to this filter")[0] == f"Pod a: {admitted}"


def test_the_filter_serves_any_workload_and_keeps_what_it_does_not_know():
    template = {"spec": {"containers": [container(fpga(zip=1), fromTheFuture=[1])], "alsoNew": None}}
    cron_job = {"kind": "CronJob", "metadata": {"name": "a"}, "spec": {"jobTemplate": {"spec": {"template": template}}}}
    expected = deepcopy(cron_job)
    amounts = fpga(**{ON_CARD: "1"})
    expected["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["resources"] = {
        "limits": amounts,
        "requests": amounts,
    }
    listed = [None, plugin("gpu"), {"kind": "List", "items": [cron_job]}]
    assert mutate(listed, INTENT, "other") == [None, plugin("gpu"), {"kind": "List", "items": [expected]}]


@pytest.mark.parametrize(
    ("mappings", "words"),
    [
        ([mapping("a", interfaceId=BOARD, afuId=ZIP, mode="afx")], "spec.mode cannot be 'afx'"),
        ([mapping("a", interfaceId="BOARD")], "spec.interfaceId is 'BOARD'"),
        ([mapping("a", interfaceId=BOARD, afuId="abcdef012", mode="af")], "odd number of digits"),
        ([mapping("zip", interfaceId=BOARD), MAPPINGS[0]], "have this name"),
        ([mapping(ON_BOARD, interfaceId=CARD), MAPPINGS[0]], "translated twice"),
        ([mapping(f"a{number}", interfaceId=CARD) for number in range(201)], "more than 200 mappings"),
    ],
)
def test_bad_mappings_are_refused(cluster, unaided, mappings, words):
    with pytest.raises(AnsibleFilterError, match=words):
        mutate(PLAIN, mappings)
    assert words in cluster.run(ROLE, converge, *mappings, check=True, source="trial").failures


def test_the_operators_mappings_and_pods(cluster, unaided, conformance):
    cluster.api.call("POST", "/api/v1/namespaces", {"metadata": {"name": "demo"}})
    mappings = upstream(conformance, "samples/mappings-collection.yaml")
    placed = [found | {"metadata": found["metadata"] | {"namespace": "demo"}} for found in mappings]
    pods = [upstream(conformance, f"pods/test-fpga-{name}.yaml")[0] for name in ("orchestrated", "preprogrammed")]
    for found in pods:
        found["metadata"]["namespace"] = "demo"
    serve(
        cluster,
        *INTENT,
        *placed,
        until=lambda: isinstance(admit(cluster, pods[0]), tuple) and "FPGA_AFU_1" in str(admit(cluster, pods[0])),
    )

    stored = cluster.api.call(
        "GET", "/apis/fpga.intel.com/v2/namespaces/demo/acceleratorfunctions/arria10.dcp1.0-nlb0-preprogrammed"
    )
    assert stored["status"]["resourceName"] == "fpga.intel.com/af-ce4.d84.zkiWk5jwXzOUbVYHCL4QithCTcSko8QT-J5DNoP5BAs"
    for given in pods:
        once = mutate(given, mappings, "demo")
        assert given != once == mutate(once, mappings, "demo")
        assert admit(cluster, given) == admit(cluster, once)
    with pytest.raises(AnsibleFilterError, match=r"Job intelfpga-demo-job: .* has no mapping"):
        mutate(upstream(conformance, "pods/intelfpga-job.yaml"), mappings)


def test_policies_follow_the_mappings_and_outlast_a_bad_edit(cluster, unaided):
    def policies():
        listed = cluster.api.call("GET", "/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicies")[
            "items"
        ]
        return {found["metadata"]["name"].removeprefix("multinic-gitops-"): found["spec"] for found in listed}

    cluster.converge(ROLE, converge, *INTENT, max_prune_percent=100)
    before = policies()
    assert before.keys() == {"sgx", "fpga-in-default", "fpga-in-other"}
    result = cluster.run(
        ROLE,
        converge,
        *INTENT[:-1],
        mapping("zip", "other", interfaceId="x"),
        mapping("a", "nowhere", interfaceId=CARD),
    )
    assert "Namespace nowhere does not exist" in result.failures
    assert policies() == before
    assert (
        conditions(cluster.api.call("GET", "/apis/fpga.intel.com/v2/namespaces/other/fpgaregions/zip"))["Accepted"][0]
        == "False"
    )

    cluster.converge(ROLE, converge, *INTENT[:-1])
    assert policies().keys() == {"sgx", "fpga-in-default"}
    cluster.converge(ROLE, converge, mutate_pods=False)
    assert policies() == {}


def test_the_filter_names_a_malformed_field():
    with pytest.raises(AnsibleFilterError, match=r"Pod a: spec.containers.0..env is a mapping, but must be a list"):
        mutate(pod(container(fpga(zip=1), env={"A": "b"})), MAPPINGS)


def test_a_cluster_with_the_operators_crds_and_no_mutating_policies(in_sandbox, conformance):
    with closing(Cluster(mutating_policies=False)) as old:
        for name in ("dsadeviceplugins", "acceleratorfunctions"):
            old.api.call("POST", CRDS, upstream(conformance, f"crds/*_{name}.yaml")[0])
        old.api.wait_for(plugin_path("dsa", ""))
        old.api.call("POST", plugin_path("dsa", ""), plugin("dsa"))
        result = old.converge(ROLE, converge, *INTENT[:-1])
        assert "no MutatingAdmissionPolicy" in result.warnings
        assert conditions(old.api.call("GET", plugin_path("dsa")))["Accepted"] == ("True", "Accepted")
        given = pod(container(fpga(zip=1)))
        wait_until(lambda: "Pass the manifest through the filter" in admit(old, given))
        assert isinstance(admit(old, mutate(given, MAPPINGS)), tuple)
