"""A stateful property test of a fleet's life, on the real API server and real namespaces."""

import shutil

import pytest
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from tests.support.builders import network, plugin
from tests.support.site import OURS, Site
from tests.support.sweeps import sweep

NAMES = st.sampled_from([f"node-{letter}" for letter in "abcdef"])


class Fleet(RuleBasedStateMachine):
    def __init__(self, api):
        super().__init__()
        self.site, self.spec = Site(api), {"hostBlock": 3, "vlanMode": "l3"}
        self.registered, self.nics, self.held = set(), {}, {}
        # Machines whose blocks were freed on trust. They may hold stale files until a run reaches them again.
        self.distrusted = set()
        self.renames = 0

    @rule(name=NAMES)
    def join(self, name):
        if name not in self.site.fabric.nodes:
            self.site.add_node(name)
            self.nics[name] = "eth1"
        elif name not in self.registered:
            self.site.register(name)
        self.registered.add(name)

    @rule(name=NAMES)
    def leave(self, name):
        self.site.delete_node(name)
        self.registered.discard(name)

    @rule(name=NAMES)
    def rename_a_nic(self, name):
        if name in self.nics:
            self.renames += 1
            old, self.nics[name] = self.nics[name], f"ens{self.renames}"
            self.site.fabric.nodes[name].netns.ip(f"link set {old} down", f"link set {old} name {self.nics[name]} up")

    @rule(name=NAMES)
    def reimage(self, name):
        # With its ledger lost as well, nothing would remember the node's blocks.
        if name in self.nics and self.site.get("cidrs") and "awaiting" not in self.site.get("cidrs")["spec"]:
            shutil.rmtree(self.site.fabric.nodes[name].conf_dir, ignore_errors=True)

    @rule(
        edit=st.sampled_from(
            [
                {"plugin": plugin("macvlan", mtu=1400)},
                {"vlanMode": "l2"},
                {"vlanMode": "l3"},
                {"namespaces": ["kube-public"]},
                {"excludeCIDRs": ["192.168.0.8/29"]},
                {"rails": [{"name": f"r{rail}", "supernet": f"10.0.{rail}.0/24"} for rail in (1, 2)]},
                {"rails": None},
            ]
        )
    )
    def edit(self, edit):
        self.spec |= edit

    @rule()
    def lose_the_ledger(self):
        self.site.api.call("DELETE", f"{OURS}/cidrs/train")
        # Only what a node has been sent, and still has, can be found again.
        self.held = {key: block for key, block in self.held.items() if block in self._claimed(key[1])}

    @rule(silent=st.sets(NAMES, max_size=2), release=st.booleans(), last_step=st.sampled_from([1, 2, 3, 3, 3]))
    def run(self, silent, release, last_step):
        if release:
            self.distrusted |= self.nics.keys() - self.registered
            self.held = {key: block for key, block in self.held.items() if key[1] not in self.distrusted}
        run = self.site.start(network(**self.spec), unreachable=silent, release_after=0 if release else None)
        for step in (run.plan, run.configure, run.publish)[:last_step]:
            step()
        self.site.expire_lease()
        self._check_blocks()

    @rule()
    def clean_run(self):
        visited = {"limit": sorted(self.nics), "max_prune_percent": 100}
        failures = self.site.run(network(**self.spec), **visited).failures
        assert [line for line in failures.splitlines() if "It matches no Node" not in line] == []
        assert self.site.run(network(**self.spec), **visited).changes == {}
        self.distrusted -= self.registered
        self._check_blocks()
        assert {node for _rail, node in self.site.blocks()} == self.registered
        for name in self.registered:
            assert self.site.files(name)["train-0.conflist"]["plugins"][0]["master"] == self.nics[name]
            assert len(self.site.routes(name)) == (2 * len(self.registered) - 2 if self.spec["vlanMode"] == "l3" else 0)

    @invariant()
    def no_address_is_out_twice(self):
        self.site.assert_no_address_is_out_twice(ignore=self.distrusted)

    def _claimed(self, name):
        claim = self.site.inspect(name)["held"].get("train", {}).get("claim", {})
        return {host["podCIDR"] for entry in claim.get("cidr", ()) for host in entry["hosts"]}

    def _check_blocks(self):
        ledger = self.site.get("cidrs")
        if ledger and "awaiting" not in ledger["spec"]:
            now = self.site.blocks() | self.site.blocks(retired=True)
            assert self.held.items() <= now.items(), "a block moved"
            self.held = {key: block for key, block in now.items() if key[1] not in self.distrusted}

    def teardown(self):
        try:
            self.clean_run()
        finally:
            self.site.close()


@pytest.mark.parametrize("number", sweep(range(3), every=3))
def test_joins_leaves_renames_and_edits(api, number):
    chosen = settings(max_examples=10, stateful_step_count=30, phases=[Phase.generate], derandomize=False)
    run_state_machine_as_test(seed(number)(lambda: Fleet(api)), settings=chosen)
