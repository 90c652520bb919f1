"""What `site` spends on the four roles that have no intent."""

from __future__ import annotations

from collections.abc import Iterator

import yaml

from lab.bench.fleet import fresh_server, host_interface, main_job
from lab.bench.measure import at_most, median

IDLE_ROLES = 4
RUNS = 5


def run() -> Iterator[str]:
    for count in (4, 1000):
        with fresh_server() as api:
            # In the manifests, where every role has to look for its own kinds.
            facts = api.home / "facts.yml"
            facts.write_text(yaml.safe_dump_all(map(host_interface, range(count))))
            manifests = [str(api.home / "train.json"), str(facts)]
            program, _playbook, *inventory = main_job(api, "node", multinic_manifests=[], site_manifests=manifests)
            command = [program, "multinic.gitops.site", *inventory]
            alone = median(api, [*command, "--extra-vars", '{"site_roles": ["multinic"]}'], RUNS)
            everyone = median(api, command, RUNS)
        yield alone.row(f"{count} nodes' facts, site_roles is multinic")
        yield everyone.row(f"{count} nodes' facts, and {IDLE_ROLES} roles with no intent")
        yield at_most("seconds for a role with no intent", (everyone.seconds - alone.seconds) / IDLE_ROLES, 1)
