"""What a Site and a PaperLab have in common."""

import ipaddress
import itertools

from tests.support.builders import blocks


class Converging:
    """For a class that has `run`."""

    def given(self, *manifests, **options):
        """A run that must succeed. For a test's starting point, where another test shows that it converges."""
        result = self.run(*manifests, **options)
        assert result.failures == ""
        return result

    def converge(self, *manifests, **options):
        """A run that must succeed, and leave nothing for the next."""
        result = self.given(*manifests, **options)
        assert self.run(*manifests, **options).changes == {}
        return result


def assert_no_overlap(ledgers, files_of_nodes):
    """Among the ledgers' blocks, and among the ranges in the nodes' CNI files."""
    recorded = [
        ipaddress.ip_network(cidr)
        for ledger in ledgers
        for retired in (False, True)
        for cidr in blocks(ledger, retired).values()
    ]
    on_nodes = [
        (ipaddress.ip_address(found["rangeStart"]), ipaddress.ip_address(found["rangeEnd"]))
        for files in files_of_nodes
        for config in files.values()
        for found in config["plugins"][0]["ipam"]["ranges"][0]
    ]
    for spans in ([(block[0], block[-1]) for block in recorded], on_nodes):
        for earlier, later in itertools.pairwise(sorted(spans)):
            assert earlier[1] < later[0], f"{earlier} overlaps {later}"
