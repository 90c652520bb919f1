import codecs
import json

import pytest
import yaml

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.sources import load_manifests
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.kinds import ROLE
from ansible_collections.multinic.gitops.plugins.plugin_utils.site.registry import role_named

TEXT = """\
apiVersion: multinic.fms.io/v1
kind: MultiNicNetwork
metadata:
  name: train
spec:
  subnet: 192.168.0.0/16
  ipam: |
    {"type": "multi-nic-ipam", "hostBlock": 6}
  plugin:
    cniVersion: "0.3.1"
    type: macvlan
    args: {mtu: "9000", flag: "true"}
"""
OBJECT = yaml.safe_load(TEXT)
EXPECTED = OBJECT | {"spec": OBJECT["spec"] | {"ipam": '{"hostBlock": 6, "type": "multi-nic-ipam"}'}}
EXPORTED = OBJECT | {
    "metadata": {
        "name": "train",
        "uid": "1",
        "resourceVersion": "7",
        "generation": 3,
        "creationTimestamp": "2026-01-01T00:00:00Z",
        "finalizers": ["finalizers.multinicnetwork.multinic.fms.io"],
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}", "multinic.fms.io/source": "other"},
        "managedFields": [{"manager": "kubectl", "fieldsV1": {"f:spec": {".": {}}}}],
    },
    "status": {"configStatus": "Success"},
}
UNRELATED = "apiVersion: resource.k8s.io/v1\nkind: DeviceClass\nmetadata: {name: gpu}\n---\nreplicas: 3\n---\n"
FORMS = {
    "as it is": TEXT,
    "CRLF": TEXT.replace("\n", "\r\n"),
    "BOM": codecs.BOM_UTF8 + TEXT.encode(),
    "UTF-16, as PowerShell redirects": TEXT.encode("utf-16"),
    "empty documents": f"---\n---\n# nothing\n---\n{TEXT}...\n---\n",
    "among unrelated documents": UNRELATED + TEXT,
    "twice": f"{TEXT}---\n{TEXT}",
    "kind: List": yaml.dump({"apiVersion": "v1", "kind": "List", "items": [OBJECT]}),
    "typed list": json.dumps(
        {
            "apiVersion": OBJECT["apiVersion"],
            "kind": "MultiNicNetworkList",
            "items": [{key: OBJECT[key] for key in ("metadata", "spec")}],
        }
    ),
    "JSON with tabs and a BOM": codecs.BOM_UTF8 + json.dumps(OBJECT, indent="\t").replace("/", "\\/").encode(),
    "JSON array": json.dumps([OBJECT]),
    "kubectl get -o yaml": yaml.dump(EXPORTED).replace("'2026-01-01T00:00:00Z'", "2026-01-01T00:00:00Z"),
    "ipam as a mapping": TEXT.replace("ipam: |", "ipam:"),
    "unquoted": TEXT.replace('"9000"', "9000").replace('"true"', "True").replace('"0.3.1"', "0.3.1"),
    "empty fields and a namespace": TEXT.replace("  name: train", "  name: train\n  namespace: default\n  labels:")
    + "  masterNets:\n",
    "anchors and a merge": "base: &args {mtu: 9000}\nkind: List\nitems:\n- "
    + TEXT.replace('mtu: "9000"', "<<: *args").replace("\n", "\n  "),
}


def load(directory, content, name="train.yaml"):
    (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_manifests(ROLE, [str(directory)])


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_every_way_of_writing_it_gives_the_same_object(tmp_path, content):
    (tmp_path / "kustomization.yaml").write_text("resources: [train.yaml]\n")
    (tmp_path / "README.md").write_text("{ not yaml")
    manifests = load(tmp_path, content)
    assert (list(manifests.objects.values()), manifests.invalid, manifests.empty) == ([EXPECTED], {}, [])


def test_inline_objects_are_read_like_files():
    inline = OBJECT | {
        "spec": OBJECT["spec"] | {"plugin": OBJECT["spec"]["plugin"] | {"args": {"mtu": 9000, "flag": True}}}
    }
    assert list(load_manifests(ROLE, [inline]).objects.values()) == [EXPECTED]


def test_a_mounted_config_map_and_a_looping_link_are_read_once(tmp_path):
    (tmp_path / "..data").mkdir()
    (tmp_path / "..data/train.yml").write_text(TEXT)
    (tmp_path / "train.yml").symlink_to("..data/train.yml")
    (tmp_path / "loop").symlink_to(".")
    assert list(load_manifests(ROLE, [str(tmp_path)]).origins.values()) == [str(tmp_path / "train.yml")]


def test_text_that_looks_like_a_number_keeps_its_spelling(tmp_path):
    rails = "  rails: [{name: 01, pciAddress: 0000:18:00.0}]\n  namespaces: [no, 2026-01-01, 1e3, 010]\n"
    (spec,) = (obj["spec"] for obj in load(tmp_path, TEXT + rails).objects.values())
    assert spec["rails"] == [{"name": "01", "pciAddress": "0000:18:00.0"}]
    assert spec["namespaces"] == ["no", "2026-01-01", "1e3", "010"]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("subnet", "subent", "spec.subent is not a known field. Did you mean subnet?"),
        ("cniVersion", "cniversion", "spec.plugin.cniversion is not a known field. Did you mean cniVersion?"),
        ("subnet: 192.168.0.0/16", "mtu: 9000", "spec.mtu is not a known field. Did you mean spec.host.mtu?"),
        ("spec:", "host: {mtu: 9000}\nspec:", "host is not a known field. Did you mean spec.host?"),
        ("spec:", "sepc:", "sepc is not a known field. Did you mean spec?"),
        ("  name: train", "  name: train\n  lables: {}", "metadata.lables is not a known field. Did you mean labels?"),
        ("subnet: 192.168.0.0/16", "namespaces: default", "spec.namespaces is 'default', but must be a list."),
        ("  name: train", "  name: train\n  labels: {team: ml research}", "metadata.labels has 'team': 'ml research'"),
        ("    type: macvlan\n", "", "spec.plugin.type is missing."),
    ],
)
def test_a_mistake_gets_its_file_its_name_and_the_nearest_right_one(tmp_path, old, new, complaint):
    manifests = load(tmp_path, TEXT.replace(old, new))
    ((ref, reason),) = manifests.invalid.items()
    assert (str(ref), manifests.origins[ref], manifests.objects) == (
        "MultiNicNetwork train",
        str(tmp_path / "train.yaml"),
        {},
    )
    assert complaint in reason


def test_two_different_definitions_name_both_files(tmp_path):
    (tmp_path / "a.yml").write_text(TEXT.replace("/16", "/17"))
    manifests = load(tmp_path, TEXT)
    assert manifests.objects == {}
    assert "a.yml" in next(iter(manifests.invalid.values()))


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{level}: &a{level} [{', '.join([f'*a{level - 1}'] * 9)}]\n" for level in range(1, 12)
)
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{level}: &a{level} [*a{level - 1}]\n" for level in range(1, 100))
FATAL = {
    "Did you mean MultiNicNetwork": TEXT.replace("MultiNicNetwork", "MultinicNetwork"),
    "Write multinic.fms.io/v1": TEXT.replace("fms.io", "fms.com"),
    "has apiVersion ''": TEXT.replace("apiVersion", "apiversion"),
    "has no `kind`": TEXT.replace("kind", "Kind"),
    "has no metadata.name": TEXT.replace("  name", "  nome"),
    "misspells that key": TEXT.replace("kind", "Kind").replace("apiVersion", "apiversion"),
    "metadata.name 'Train'": TEXT.replace("train", "Train"),
    "line 7: .* subnet appears twice": TEXT.replace("  ipam", "  subnet: 10.0.0.0/8\n  ipam"),
    "line 1: .* a appears twice": '{"a": 1, "a": 2}',
    "line 4: not valid YAML.*not with a tab": TEXT.replace("  name", "\tname"),
    "line 1: not valid YAML": "!!python/object/apply:os.system [true]",
    "line 2: the file is not UTF-8": b"a: 1\nb: \xe9\n",
    "not valid YAML": b"a: \x00",
    "larger than 16 MiB": b"#" * (16 << 20) + b"\n",
    "nests deeper than 64": "[" * 65 + "]" * 65,
    "nest": "[" * 100_000,
    "the file nests deeper": CHAIN,
    "more than 1000 YAML aliases": "a: &a x\nb: [" + "*a, " * 1001 + "]",
    "once its aliases are expanded": BOMB,
    "line 1: the file holds more": "&a [*a]",
}


@pytest.mark.parametrize(("complaint", "content"), FATAL.items(), ids=FATAL)
def test_a_file_that_cannot_be_trusted_ends_the_run(tmp_path, complaint, content):
    with pytest.raises(RunError, match=f"train.yaml.*{complaint}"):
        load(tmp_path, content)


def test_a_syntax_error_does_not_quote_the_file(tmp_path):
    with pytest.raises(RunError) as caught:
        load(tmp_path, 'kind: Secret\ndata: {password: "hunter2}\n')
    assert "hunter2" not in str(caught.value)


def test_a_missing_path_or_a_dangling_link_ends_the_run(tmp_path):
    (tmp_path / "networks").symlink_to("elsewhere")
    for entry in (str(tmp_path / "absent"), str(tmp_path), ""):
        with pytest.raises(RunError, match=r"multinic_manifests\[0\]"):
            load_manifests(ROLE, [entry])


def test_upstreams_samples_pass_our_schemas(conformance):
    files = sorted((conformance / "multinic/samples").iterdir())
    loaded = [load_manifests(ROLE, [str(path)]) for path in files]
    assert [manifests.invalid for manifests in loaded] == [{}] * len(files)
    assert sum(len(manifests.objects) for manifests in loaded) == 17


def test_aliases_of_long_text_count_towards_the_size(tmp_path):
    with pytest.raises(RunError, match=r"train.yaml, line 2: .*larger than 16 MiB once its aliases are expanded"):
        load(tmp_path, f"a: &a [{'é' * (1 << 19)}]\nb: [" + "*a, " * 16 + "]")
    with pytest.raises(RunError, match=r"multinic_manifests\[1\] is larger than 16 MiB"):
        load_manifests(ROLE, [OBJECT, {"a": ["x" * (1 << 20)] * 100_000}])


LABELS = {"matchLabels": {"gpu": None}}
TERM = {"matchExpressions": [{"key": "gpu", "operator": "NotIn", "values": ["no", None]}]}


@pytest.mark.parametrize(
    ("role", "kind", "spec", "field"),
    [
        ("multinic", "MultiNicNetwork", {"nodeSelector": {"gpu": None}}, "nodeSelector.gpu"),
        ("multinic", "MultiNicNetwork", {"nodeSelector": None}, "nodeSelector"),
        ("multinic", "MultiNicNetwork", {"namespaces": None}, "namespaces"),
        ("multinic", "MultiNicNetwork", {"namespaces": [None]}, "namespaces[0]"),
        ("multinic", "MultiNicNetwork", {"masterNets": [None]}, "masterNets[0]"),
        ("multinic", "MultiNicNetwork", {"subnet": None}, "subnet"),
        ("multinic", "MultiNicNetwork", {"deviceClass": None}, "deviceClass"),
        ("multinic", "MultiNicNetwork", {"rails": [{"name": "a", "pciAddress": None}]}, "rails[0].pciAddress"),
        ("multinic", "DeviceClass", {"ids": [{"vendor": "15b3", "products": None}]}, "ids[0].products"),
        ("multinic", "Config", {"daemon": {"nodeSelector": {"gpu": None}}}, "daemon.nodeSelector.gpu"),
        ("device_plugins", "GpuDevicePlugin", {"nodeSelector": {"gpu": None}}, "nodeSelector.gpu"),
        ("device_plugins", "GpuDevicePlugin", {"allowIDs": None}, "allowIDs"),
        ("device_plugins", "GpuDevicePlugin", {"tolerations": [{"key": None}]}, "tolerations[0].key"),
        (
            "numa",
            "NUMAResourcesOperator",
            {"nodeGroups": [{"machineConfigPoolSelector": LABELS}]},
            "nodeGroups[0].machineConfigPoolSelector.matchLabels.gpu",
        ),
        ("numa", "NUMAResourcesOperator", {"nodeGroups": [{"nodeSelector": None}]}, "nodeGroups[0].nodeSelector"),
        ("eni", "PodNetworking", {"selector": {"podSelector": LABELS}}, "selector.podSelector.matchLabels.gpu"),
        ("eni", "PodNetworking", {"selector": {"namespaceSelector": None}}, "selector.namespaceSelector"),
        (
            "benchmark",
            "Benchmark",
            {"iterationSpec": {"links": {"selector": TERM}}},
            "iterationSpec.links.selector.matchExpressions[0].values[1]",
        ),
    ],
)
def test_a_null_that_would_widen_a_selector_is_refused(role, kind, spec, field):
    (found,) = (found for found in role_named(role).intent if found.name == kind)
    for version in (found.api_version, *found.older_versions):
        manifests = load_manifests(role_named(role), [found.new("one", spec=spec) | {"apiVersion": version}])
        (reason,) = manifests.invalid.values()
        assert f"spec.{field} has no value" in reason
