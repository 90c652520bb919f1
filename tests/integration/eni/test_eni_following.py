"""What the eni role advises about a pod works when it is followed, against the stand-in for the cloud."""

import pytest

from lab.cloud.region import REGION
from lab.paths import LabError
from tests.support.eni_site import NEVER, OURS, K, network, owned_by

pytestmark = pytest.mark.slow
NODE, POD = "/api/v1/nodes/a", "/api/v1/namespaces/default/pods/p"
FIXED = network(allocationType=NEVER)


def creating(*networks, **fields):
    return lambda eni: eni.add_pod("p", *networks, **fields)


def again(*networks, **fields):
    return [delete_pod, creating(*networks, **fields)]


def patching(path, **metadata):
    return lambda eni: eni.api.call("PATCH", path or eni.path("p"), {"metadata": metadata})


def run(eni):
    eni.run()


def delete_pod(eni):
    eni.remove_pod("p")


def delete_record(eni):
    eni.api.call("DELETE", eni.path("p"))


def exhaust(eni):
    eni.region.vswitches["vsw-a1"].free = 0


def lose_interface(eni):
    del eni.region.enis[eni.served("p")[0]["eni"]["id"]]


def delete_interfaces(eni):
    for name in eni.interfaces():
        del eni.region.enis[name]


def retag(eni):
    eni.region.enis[eni.served("p")[0]["eni"]["id"]].body["Tags"] = {"Tag": []}


def lose_terways_record(eni):
    attached = {"Status": "InUse", "InstanceId": "i-x"}
    name, _second = (eni.region.add_eni("vsw-a1", OURS, age=86400, **attached) for _one in range(2))
    eni.api.call("PATCH", f"{POD}/status", {"status": {"podIP": eni.interfaces()[name]["PrivateIpAddress"]}})


def claim_another(eni):
    uid = eni.api.call("GET", POD)["metadata"]["uid"]
    eni.add_record("p", [{"interface": "eth7", "eni": {}}], {}, annotations={K + "pod-uid": uid})


def register(provider_id):
    def as_the_kubelet(eni):
        node = eni.api.call("DELETE", NODE) and {"metadata": labels, "spec": {"providerID": provider_id}}
        eni.api.call("POST", "/api/v1/nodes", node)

    labels = {
        "name": "a",
        "labels": {"topology.kubernetes.io/zone": "zone-a", K + "exclusive-mode-eni-type": "eniOnly"},
    }
    return as_the_kubelet


def set_provider_id(eni):
    eni.api.call("PATCH", NODE, {"spec": {"providerID": f"{REGION}.i-a"}})


def trunk_on(eni):
    (trunk,) = (
        name for name, one in eni.region.enis.items() if (one.body["Type"], one.body["InstanceId"]) == ("Trunk", "i-a")
    )
    patching(NODE, annotations={K + "trunk-on": trunk})(eni)


NO_TRUNK = [patching(NODE, annotations={K + "trunk-on": None}), creating()]
RETAINED = [creating(FIXED), run, delete_pod, run]
ELSEWHERE = [*RETAINED, creating(FIXED, node="b")]
TWO = (network(), network("eth1"))
ZONE = "topology.kubernetes.io/zone"
CASES = {
    "Turn trunking on in its agent": (NO_TRUNK, [trunk_on]),
    "use eniType ENI and create the pod again": (NO_TRUNK, again(network(eniOptions={"eniType": "ENI"}), node="x")),
    "Move the pod elsewhere": (
        [lambda eni: eni.add_pod("q", *TWO, node="x"), run, creating(*TWO, node="x")],
        again(*TWO, node="a"),
    ),
    "Add one to its vSwitchOptions, and create the pod again": ([creating(network(vswitches=["vsw-b1"]))], again()),
    "Add a vSwitch in the zone zone-a to its vSwitchOptions, and create the pod again": (
        [exhaust, creating()],
        again(network(vswitches=["vsw-a1", "vsw-a2"])),
    ),
    "Delete the pod. Then detach and delete, in the cloud": (
        [creating(*TWO, node="x"), lose_terways_record],
        [delete_pod, delete_interfaces, creating(*TWO, node="x")],
    ),
    "does not ask for. Delete the PodENI": ([creating(), claim_another], [delete_record]),
    "is not stateful. Delete the PodENI": (
        [*RETAINED, creating(ownerReferences=owned_by("ReplicaSet"))],
        [delete_record],
    ),
    "Delete the pod, so that its successor is sent there": (ELSEWHERE, again(FIXED)),
    "delete the PodENI to give the address up": (ELSEWHERE, [delete_record]),
    "Check eni_cluster_id, or delete the PodENI": ([creating(), run, retag], [delete_record]),
    "gone from the cloud. Delete the pod.": ([creating(), run, lose_interface], again()),
    "Delete the pod and its PodENI": ([creating(FIXED), run, lose_interface], [delete_record, *again(FIXED)]),
    "Have its owner lift it": (
        [creating(), run, patching("", finalizers=["example.com/hold"]), *again()],
        [patching("", finalizers=None)],
    ),
    "does not exist. Delete the pod": ([creating(node="gone")], again()),
    "REGION.INSTANCE. Set it": ([register(""), creating()], [set_provider_id]),
    "delete the Node and restart its kubelet": ([register("other"), creating()], [register(f"{REGION}.i-a")]),
    f"no label {ZONE}. Add it": (
        [patching(NODE, labels={ZONE: None}), creating()],
        [patching(NODE, labels={ZONE: "zone-a"})],
    ),
    "kube-system/own, which does not exist. Create it": (
        [patching(NODE, labels={"terway-config": "own"}), creating(annotations={K + "pod-eni": "true"})],
        [lambda eni: eni.set_agent_config("own", vswitches={"zone-a": ["vsw-a1"]}, security_group="sg-1")],
    ),
}


@pytest.mark.parametrize("advice", CASES)
def test_the_pod_is_served_afterwards(eni, advice):
    mistake, way = CASES[advice]
    for step in mistake:
        step(eni)
    assert advice in eni.run().failures
    for step in way:
        step(eni)
    result = eni.run()
    assert (result.failures, result.warnings) == ("", "")
    eni.served("p")


def test_a_provider_id_cannot_be_edited(eni):
    register("other")(eni)
    with pytest.raises(LabError, match="may not change providerID"):
        set_provider_id(eni)
