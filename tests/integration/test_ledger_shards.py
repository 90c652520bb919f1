"""A ledger too large for one object. The limits are lowered, so that a few nodes are enough."""

import pytest

from ansible_collections.multinic.gitops.plugins.filter import multinic as filters
from ansible_collections.multinic.gitops.plugins.plugin_utils.benchmark import kinds as benchmark_kinds
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import Refusal, RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.offline.saved_state import as_snapshot
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.plan import shards
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import ledger_shards
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.kinds import LEDGER, ROLE
from tests.support.benchmarks import TEMPLATE, admitted, benchmark
from tests.support.builders import blocks, fleet, network, unmanaged
from tests.support.proxy import Fault, no_hook
from tests.support.site import OURS


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(ledger_shards, "MAX_BYTES", 2500)
    monkeypatch.setattr(ledger_shards, "BLOCKS_PER_SHARD", 8)


def manifests(count):
    return [network(), *(unmanaged(name, nics) for name, nics in fleet(count).items())]


def stored(site):
    return {obj["metadata"]["name"]: obj for obj in site.api.call("GET", f"{OURS}/cidrs")["items"]}


def shard_names(site):
    return [entry["name"] for entry in site.get("cidrs")["spec"].get("shards", ())]


def all_blocks(site):
    objects = stored(site)
    return {key: block for name in ("train", *shard_names(site)) for key, block in blocks(objects[name]).items()}


def ledger_writes(result):
    return [request.method for request in result.writes if "/cidrs" in request.path]


def test_a_ledger_keeps_upstreams_shape_until_it_must_not_and_no_block_moves(bare_site):
    bare_site.converge(*manifests(2))
    before = bare_site.blocks()
    assert (list(stored(bare_site)), len(before)) == (["train"], 4)

    bare_site.converge(*manifests(9))
    assert (len(shard_names(bare_site)), len(all_blocks(bare_site))) == (3, 18)
    assert before.items() <= all_blocks(bare_site).items()
    assert ledger_writes(bare_site.converge(*manifests(10))) == ["POST", "PUT", "DELETE"]
    assert stored(bare_site).keys() == {"train", *shard_names(bare_site)}


def test_a_ledger_that_fits_again_is_one_object_again(bare_site, monkeypatch):
    bare_site.converge(*manifests(9))
    monkeypatch.setattr(ledger_shards, "MAX_BYTES", 10_000)
    bare_site.converge(*manifests(10))
    assert (list(stored(bare_site)), len(bare_site.blocks())) == (["train"], 20)


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_a_run_that_dies_at_any_write_leaves_a_whole_ledger_and_is_swept_up_after(bare_site, method, monkeypatch):
    bare_site.given(*manifests(9))
    before = all_blocks(bare_site)
    bare_site.proxy.before = lambda request: Fault() if request.method == method and "/cidrs" in request.path else None
    with pytest.raises(RunError):
        bare_site.run(*manifests(10))
    bare_site.proxy.before = no_hook
    assert len(all_blocks(bare_site)) == (20 if method == "DELETE" else 18)

    bare_site.converge(*manifests(10))
    assert before.items() < all_blocks(bare_site).items()
    assert len(stored(bare_site)) == (4 if method == "POST" else 5)
    monkeypatch.setattr(shards, "ORPHAN_AGE", -5)
    bare_site.converge(*manifests(10))
    assert stored(bare_site).keys() == {"train", *shard_names(bare_site)}


@pytest.mark.parametrize("edit", [None, {"spec": {"cidr": []}}])
def test_a_missing_or_edited_shard_never_passes_for_free_blocks(bare_site, edit):
    bare_site.given(*manifests(9))
    name = shard_names(bare_site)[0]
    bare_site.api.call("PATCH" if edit else "DELETE", f"{OURS}/cidrs/{name}", edit)
    result = bare_site.run(*manifests(10))
    assert f"CIDR train is damaged: its shard {name} is missing or was edited" in result.failures
    assert ledger_writes(result) == []


@pytest.mark.slow
@pytest.mark.parametrize("way", ["Undo the edit", "delete it"])
def test_a_benchmark_has_every_link_once_the_multinic_roles_advice_is_followed(site, monkeypatch, way):
    def sweep():
        nodes = map(benchmark_kinds.NODE.new, site.fabric.nodes)
        found = {benchmark_kinds.LEDGER: stored(site).values(), benchmark_kinds.NODE: nodes}
        live = {kind: {kind.ref(obj): obj for obj in objects} for kind, objects in found.items()}
        template = TEMPLATE + "to: {{ .attachment }}\nfrom: {{ .client }}"
        return admitted(benchmark(sizes="1", sweep={"links": {"network": "train"}}, benchmarkSpec=template), live=live)

    monkeypatch.setattr(ledger_shards, "MAX_BYTES", 1000)
    site.given(network())
    path = f"{OURS}/cidrs/{shard_names(site)[0]}"
    before = site.api.call("GET", path)["spec"]
    site.api.call("PATCH", path, {"spec": {"cidr": []}})
    assert "Run the multinic role, which says how to mend it" in sweep().findings[0].message
    assert way in site.run(network()).failures
    undo, delete = ("PATCH", path, {"spec": before}), ("DELETE", f"{OURS}/cidrs/train")
    site.api.call(*(undo if way == "Undo the edit" else delete))
    assert site.run(network()).failures == ""
    plan = sweep()
    assert (plan.findings, [len(one.cases) for one in plan.benchmarks.values()]) == ([], [6])


def test_the_shards_go_with_their_network(bare_site):
    bare_site.given(*manifests(9))
    bare_site.converge(*manifests(9)[1:], release_networks=["train"])
    assert stored(bare_site) == {}


def test_every_list_that_grows_is_cut_up_and_joined_again():
    hosts = [{"hostIndex": index, "hostName": f"node-{index}"} for index in range(0, 300, 3)]
    lists = {key: [f"{key}-{number}" for number in range(30)] for key in ("formerBlocks", "staleRoutes", "awaiting")}
    rails = [{"interfaceIndex": 0, "hosts": hosts}, {"interfaceIndex": 2, "hosts": hosts[50:]}]
    spec = {"config": {"name": "train"}, "serial": 4, "cidr": rails, **lists}
    head, parts = ledger_shards.split(spec)
    assert max(len(str(part)) for part in (head, *parts)) < 400
    assert ledger_shards.join(head, parts) == spec


READERS = (
    lambda ledger: filters.switch_routes(network(), ledger),
    lambda ledger: filters.cidr_plan(network(), fleet(10), ledger),
    lambda ledger: filters.render_nads(network(), ledger),
    lambda ledger: filters.render_cni_files(network(), ledger, "node-9"),
    lambda ledger: filters.rdma_device_plugin_config(network(), ledger),
    lambda ledger: filters.kyverno_policy(network(), ledger),
    lambda ledger: filters.expand_networks([], network(), ledger),
)


def test_every_filter_reads_a_sharded_ledger_whole_or_refuses_it(bare_site):
    bare_site.given(*manifests(9))
    listing, allocated = bare_site.api.call("GET", f"{OURS}/cidrs"), all_blocks(bare_site)
    head, first, *others = sorted(listing["items"], key=lambda obj: obj["metadata"]["name"])
    edited = first | {"spec": first["spec"] | {"cidr": first["spec"]["cidr"][:1]}}

    assert sorted(route["prefix"] for route in READERS[0](listing)) == sorted(allocated.values())
    grown = blocks(READERS[1](listing["items"])["ledger"])
    assert (allocated.items() <= grown.items(), len(grown)) == (True, 20)
    (saved,) = as_snapshot(ROLE, (("dump.yml", obj) for obj in listing["items"]))[LEDGER].values()
    assert blocks(saved) == allocated
    for read in READERS:
        assert read(listing) == read(saved)
        for part in (head, [head, *others], [head, edited, *others]):
            with pytest.raises(Refusal, match="Pass the list of all CIDR objects"):
                read(part)
        with pytest.raises(Refusal, match="must be the CIDR object named train"):
            read(first)
