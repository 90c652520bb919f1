"""What every role advises about manifests, variables, hosts, files and the order of steps works when followed."""

import json
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from ansible.parsing.splitter import parse_kv

from ansible_collections.multinic.gitops.plugins.action.uninstall import chosen_roles
from ansible_collections.multinic.gitops.plugins.plugin_utils.device_plugins.kinds import NODE_PODS
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.ansible.variables import misspelt_variables
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.hosts.matching import Visit, match_hosts
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.hosts.pod_objects import Settings
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.intent import documents
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.intent.manifests import Manifests, schemas_of
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.intent.overlay import overlay
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.objects import (
    ARGO_TRACKING,
    CRD,
    FORMAT_ANNOTATION,
    SOURCE,
    with_metadata,
)
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.offline.saved_state import as_snapshot
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.overrides import Override, unneeded_overrides
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.plan import brakes
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.plan.batches import batch_limit
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.plan.crds import plan_crds
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run import file_tree, sequence
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.offline import read_saved, read_what_is_left
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.sources import load_manifests, shipped_crds
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.state import ENDED, RUN, Run
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.workspace import Workspace
from ansible_collections.multinic.gitops.plugins.plugin_utils.site.actions import role_options
from ansible_collections.multinic.gitops.plugins.plugin_utils.site.registry import role_named
from tests.support.devices import plugin
from tests.support.following import attempt, follow, rows, told

ROLE, MULTINIC = role_named("device_plugins"), role_named("multinic")
GPU = "apiVersion: deviceplugin.intel.com/v1\nkind: GpuDevicePlugin\nmetadata:\n  name: one\nspec:\n  logLevel: 1\n"
REGION = "apiVersion: fpga.intel.com/v2\nkind: FpgaRegion\n"
REGION += "metadata: {name: a, namespace: team}\nspec: {interfaceId: aaaaaaaa}\n"
NETWORK = (
    "apiVersion: multinic.fms.io/v1\nkind: MultiNicNetwork\nmetadata: {name: a}\nspec:\n  plugin: {type: macvlan}\n"
)


def read(files, role=ROLE):
    found = Manifests(given=True)
    for number, text in enumerate(files):
        data = text if isinstance(text, bytes) else text.encode()
        found.add(role, schemas_of(shipped_crds(role.name)), documents.parse(data, "a.yml"), f"{number}.yml", True)
    return found


@attempt
def manifests(*files, role=ROLE):
    found = read(files, role)
    assert found.origins
    for reason in found.invalid.values():
        raise documents.RunError(reason)
    return found


def edits(old, *new, text=GPU):
    return [manifests(text.replace(old, one)) for one in new]


def fields(*lines):
    return edits("logLevel: 1", *lines)


def padded(*lines):
    return [manifests(f"{GPU}---\n{line}") for line in lines]


def aliases(count):
    return "a: &a 1\nb: [" + "*a, " * count + "]"


@rows(
    ("Indent with spaces there, not with a tab", *edits("  name", "\tname", "  name")),
    (
        "Write a plain space for each non-breaking one",
        *edits("  logLevel: 1", "  logLevel:\u00a01\n  a: b", "  logLevel: 1"),
    ),
    ("Remove the Markdown fences", manifests(f"```yaml\n{GPU}```\n"), manifests(GPU)),
    ("Remove the comment there", *edits("spec:", "// a note\nspec:", "spec:")),
    ("Save it as UTF-8", *(manifests(f"# é\n{GPU}".encode(encoding)) for encoding in ("latin-1", "utf-8"))),
    ("levels. Simplify it.", *padded(*("a: " + "[" * depth + "]" * depth for depth in (64, 63)))),
    (
        "aliases. Simplify or split it",
        *padded(aliases(1001), aliases(1000)),
        manifests(GPU, aliases(501), aliases(500)),
    ),
    ("Keep one", manifests(GPU, GPU.replace(": 1", ": 2")), manifests(GPU)),
    ("misspells that key. Add it", *edits("kind:", "knd:", "kind:")),
    ("Write deviceplugin.intel.com/v1", *edits("/v1", "/v2", "/v1")),
    ("Did you mean GpuDevicePlugin?", *edits("GpuDevicePlugin", "GpuDevicePlugn", "GpuDevicePlugin")),
    ("no metadata.name. Add it", *edits("name: one", "labels: {}", "name: one")),
    ("Give it a name of at most 63 lower-case letters", *edits("one", "one-", "o-" + "n" * 61)),
    ("namespace 'team-'. Use at most 63", *edits("team", "team-", "t" * 63, text=REGION)),
    (
        "with a letter or digit at each end",
        *edits("name: one", *(f"name: one\n  labels: {{a: {v}}}" for v in ("v1.", "v1"))),
    ),
    ("spec.interfaceId is missing. Add it", *edits("interfaceId: aaaaaaaa", "", "interfaceId: aaaaaaaa", text=REGION)),
    ("Did you mean logLevel?", *fields("loglevel: 1", "logLevel: 1")),
    ("Did you mean packed?", *fields("preferredAllocationPolicy: pack", "preferredAllocationPolicy: packed")),
    ("must be a whole number", *fields("logLevel: high", "logLevel: 4")),
    ("must be at least 1", *fields("sharedDevNum: 0", "sharedDevNum: 1")),
    ("Give it one, or remove it.", *fields(*(f"tolerations: [{one}]" for one in ("null", "{key: a}", "")))),
    ('Empty text is written ""', *fields(*(f"nodeSelector: {{{one}}}" for one in ("a: ", "a: b", "", 'a: ""')))),
    ("put spec.nodeSelector.a in quotes", *fields("nodeSelector: {a: true}", 'nodeSelector: {a: "true"}')),
    ("without the leading 0", *fields("sharedDevNum: 010", "sharedDevNum: 10")),
    ("write spec.logLevel without quotes", *fields('logLevel: "1"', "logLevel: 1")),
    ("remove metadata.uid", *edits("name: one", "name: one\n  uid: a", "name: one")),
    (
        "make each item a document",
        manifests(json.dumps([plugin("gpu")])),
        manifests(f"---\n{json.dumps(plugin('gpu'))}"),
    ),
    (
        "write spec.ipam as JSON text, after `ipam: |`",
        *(manifests(NETWORK + text, role=MULTINIC) for text in ("  ipam: {type: a}", '  ipam: |\n    {"type": "a"}')),
    ),
)
def test_advice_on_a_manifest(row):
    follow(*row)


def test_a_large_file_can_be_split(monkeypatch):
    monkeypatch.setattr(documents, "MAX_BYTES", 200)
    follow("Split it", manifests(f"{GPU}---\n{REGION}"), manifests(GPU, REGION))


@attempt
def variables(**given):
    role_options("multinic", {f"multinic_{name}": value for name, value in given.items()})
    return misspelt_variables("multinic", [f"multinic_{name}" for name in given])


def values(name, *given):
    return [variables(**{name: value}) for value in given]


@attempt
def pods(**given):
    replace(Settings("multinic", "python:3", NODE_PODS), **given).check()


@attempt
def hosts(*visits):
    nodes = {"node-1.a": ["10.0.0.1"], "node-1.b": ["10.0.0.2"]}
    return match_hosts([replace(visit, facts={"hostname": ""}) for visit in visits], nodes, set())[1]


@attempt
def owned(mark, level, *files):
    kind, live = ROLE.intent[0], defaultdict(dict)
    theirs = with_metadata(plugin("gpu", logLevel=level), None, {mark: "other"})
    live[kind][kind.ref(theirs)] = theirs
    return overlay(ROLE, schemas_of(shipped_crds(ROLE.name)), read(files), live, "default", True)


@attempt
def argos_crd(is_synced):
    shipped = shipped_crds("benchmark")[0]
    live = with_metadata(json.loads(json.dumps(shipped)), None, {ARGO_TRACKING: "app"})
    if not is_synced:
        del live["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]
    assert plan_crds("benchmark", [shipped], {CRD.ref(live): live}, "1") == []


def overrides(**options):
    return attempt(unneeded_overrides)("numa", options, [Override("allow_reboot", "a")])


@rows(
    ("Give it one, or leave it out for the default", *values("lease_wait", None, 5), variables()),
    ("Give it a value, or leave it out for kube-system", *values("lease_namespace", "", "ours"), variables()),
    ('For "never", leave it unset', variables(release_after="never"), variables()),
    ("Put it in quotes", *values("platform_version", 4.20, "4.20")),
    ("Did you mean pod?", *values("transport", "pods", "pod")),
    (
        "Write -e multinic_manifests=a,b or -e '{multinic_manifests: [a, b]}'",
        *values("manifests", "[a, b]", parse_kv("key=a,b")["key"], yaml.safe_load("{key: [a, b]}")["key"]),
    ),
    ("It is no switch: name what it is for", *values("allow_removal_in_use", "true", "train")),
    ("Write it like {old-node: new-node}", *values("replace_nodes", {"old-node": ""}, {"old-node": "new-node"})),
    ("must be a mapping", *values("replace_nodes", "old-node", {"old-node": "new-node"})),
    ("must be at most 100", *values("max_prune_percent", 101, 100)),
    (
        "Did you mean multinic_manifests?",
        *(attempt(misspelt_variables)("multinic", [name]) for name in ("multinic_manifest", "multinic_manifests")),
    ),
    (
        "such as 10, or a share, such as 5%",
        *(attempt(batch_limit)("multinic", text, 9) for text in ("half", "10", "5%")),
    ),
    ("Remove that override", overrides(allow_reboot=["a", "b"]), overrides(allow_reboot=["a"])),
    ("Name an image that has python3", pods(image=""), pods(image="python:3")),
    ("Give the name of a namespace", *(pods(namespace=replace(NODE_PODS, name=name)) for name in ("A b", "ab"))),
    ("Give 1 or more", pods(timeout=0), pods(timeout=1)),
    ("Did you mean resources?", pods(spec={"resource": {}}), pods(spec={"resources": {}})),
    ("Give a list, as in a Pod", *(pods(spec={"imagePullSecrets": given}) for given in ("a", [{"name": "a"}]))),
    (
        "Keep one, or set multinic_node_name on each",
        *(hosts(Visit("a", "10.0.0.1"), Visit("b", "10.0.0.1")), hosts(Visit("a", "10.0.0.1"))),
        hosts(Visit("a", "10.0.0.1", "node-1.a"), Visit("b", "10.0.0.1", "node-1.b")),
    ),
    ("no such Node. Correct it", *(hosts(Visit("a", node_name=name)) for name in ("node-1", "node-1.a"))),
    ("node-1.b. Set multinic_node_name for it", hosts(Visit("node-1")), hosts(Visit("node-1", node_name="node-1.a"))),
    ("or take it out of the inventory", hosts(Visit("a")), hosts(Visit("a", node_name="node-1.a")), hosts()),
    (
        "Change it there, or drop it",
        owned(ARGO_TRACKING, 2, GPU),
        owned(ARGO_TRACKING, 1, GPU),
        owned(ARGO_TRACKING, 2),
    ),
    ("It belongs to source other", owned(SOURCE, 2, GPU), owned(SOURCE, 1, GPU), owned(SOURCE, 2, REGION)),
    ("Sync this collection's CRDs first", argos_crd(False), argos_crd(True)),
    (
        "Give a file, a directory or an object (from_yaml makes one of text)",
        *(attempt(load_manifests)(ROLE, [entry]) for entry in (GPU, yaml.safe_load(GPU))),
    ),
    (
        "-e uninstall_roles=all or any of: benchmark",
        *(attempt(chosen_roles)(own) for own in ([], ["all"], ["benchmark"])),
    ),
    ("Did you mean numa?", attempt(chosen_roles)(["nuna"]), attempt(chosen_roles)(["numa"])),
    (
        "Choose a directory beside it",
        *(
            attempt(file_tree.refuse_nesting)(Path(path), "render_dir", {"m": ["/a/in"]})
            for path in ("/a/in/out", "/a/out")
        ),
    ),
)
def test_advice_on_variables_hosts_and_owners(row):
    follow(*row)


SAVED = {"cidrs/a.json": json.dumps({"apiVersion": "multinic.fms.io/v1", "kind": "CIDR", "metadata": {"name": "a"}})}


def save(root):
    read_what_is_left(root)
    file_tree.sync_tree(root, SAVED, "multinic_state_dir", False)


def writing(name, text):
    return lambda root: (root / name).write_text(text)


def moving_away(name):
    return lambda root: (root / name).unlink()


LEDGER, CHECK_OUT = "cidrs/a.json", writing("cidrs/a.json", SAVED["cidrs/a.json"])


@rows(
    ("has lost cidrs/a.json. Check it out again, or save again", moving_away(LEDGER), CHECK_OUT, save),
    ("and a kind. Check it out again, or save again", writing(LEDGER, ""), CHECK_OUT, save),
    ("and a kind. Move it away", writing("notes.yml", "a: b"), moving_away("notes.yml")),
    ("Correct it, or save it again", writing(LEDGER, SAVED[LEDGER].replace('"name"', '"nme"')), CHECK_OUT, save),
    ("Did you mean multinic.fms.io/v1/CIDR?", writing(LEDGER, SAVED[LEDGER].replace("CIDR", "CIDRS")), CHECK_OUT),
    ("Take that line out", writing(file_tree.INDEX, f"{LEDGER}\n../b"), writing(file_tree.INDEX, LEDGER)),
)
def test_advice_on_saved_state(tmp_path, row):
    advice, damage, *ways = row
    for way in ways:
        root = Path(tempfile.mkdtemp(dir=tmp_path))
        save(root)
        damage(root)
        assert advice in told(lambda root=root: as_snapshot(MULTINIC, read_saved(MULTINIC, root)))
        way(root)
        assert sum(map(len, as_snapshot(MULTINIC, read_saved(MULTINIC, root)).values())) == 1


def test_advice_on_a_file_that_is_in_the_way(tmp_path):
    def moved():
        (tmp_path / "a").rename(tmp_path / "b")
        return write(tmp_path, {"a": "ours"}, "render_dir", False)()

    write = attempt(file_tree.sync_tree)
    (tmp_path / "a").write_text("theirs")
    here, elsewhere = (write(root, {"a": "ours"}, "render_dir", False) for root in (tmp_path, tmp_path / "other"))
    follow("Move that away, or choose another directory", here, elsewhere, moved)


PLACES = {
    "plan": sequence.Place(("multinic",), before=("plan",)),
    "choose": sequence.Place(("multinic",), before=("plan",)),
    "publish": sequence.Place(("multinic",), after=("plan",)),
}


@pytest.mark.parametrize(
    ("advice", "mistake", "way"),
    [
        ("Give run_begin `role: multinic`", {"role": "numa"}, {"role": "multinic"}),
        ("Take `check_mode` off the steps", {"checked": ["plan"]}, {"checked": ["begin", "plan", "publish"]}),
        ("Put it earlier", {"steps": "plan end publish"}, {"steps": "plan publish end"}),
        ("begin another with run_begin", {"steps": "plan end plan"}, {"steps": "plan end begin plan"}),
        ("Keep the order of the role", {"steps": "publish plan"}, {"steps": "plan publish"}),
        ("Give it `run_once: true`", {"steps": "plan plan"}, {"steps": "plan"}),
        ("Put choose before it", {"steps": "plan choose"}, {"steps": "choose plan"}),
    ],
)
def test_advice_on_the_order_of_steps(tmp_path, advice, mistake, way):
    @attempt
    def play(steps="plan publish", role="multinic", checked=()):
        for step in ("begin", *steps.split()):
            if step == "begin":
                workspace = Workspace.create(tmp_path)
                workspace.put(RUN, Run(role, Manifests(), "", "", None, step in checked))
            elif step == "end":
                workspace.put(ENDED, True)
            else:
                sequence.check_place(workspace, step, PLACES[step], step in checked)
                sequence.record_place(workspace, step)

    follow(advice, play(**mistake), play(**way))


def test_the_first_steps_run_is_the_one_to_pass(tmp_path):
    begun = Workspace.create(tmp_path).run
    for other in ("", "run-0123", str({"run": begun})):
        follow("Pass the `run` that the first step", *(attempt(Workspace)(tmp_path, run) for run in (other, begun)))


def test_a_later_release_takes_its_field():
    """The stand-in for that release is this one, and the one before it has a schema without the field."""

    @attempt
    def release(*unknown):
        kind, live = ROLE.intent[0], defaultdict(dict)
        live[kind][kind.ref(plugin("gpu"))] = plugin("gpu", logLevel=1)
        schemas = json.loads(json.dumps(schemas_of(shipped_crds(ROLE.name))))
        for name in unknown:
            del schemas[kind.name]["properties"]["spec"]["properties"][name]
        found = overlay(ROLE, schemas, Manifests(), live, "default", False)
        for reason in found.invalid.values():
            raise documents.RunError(reason)
        assert [obj["spec"]["logLevel"] for obj in found.intent.values()] == [1]

    follow("If a newer collection has that field, upgrade this one", release("logLevel"), release())


def test_a_later_release_takes_its_format(monkeypatch):
    @attempt
    def release(knows):
        monkeypatch.setattr(brakes, "FORMAT", knows)
        stored = with_metadata(CRD.new("a"), None, {FORMAT_ANNOTATION: "2"})
        brakes.refuse_newer_state({CRD: {CRD.ref(stored): stored}})

    follow("has format 2, and this collection knows 1. Upgrade the collection", release(1), release(2))
