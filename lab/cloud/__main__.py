"""`python -m lab.cloud DIRECTORY`: the stand-in with one instance, inside the lab, for the Molecule scenario.

It writes the role's variables and the instance's Node there, and ends when they are removed.
"""

from __future__ import annotations

import json
import sys
import time
from contextlib import closing
from pathlib import Path

from lab import sandbox
from lab.cloud import account
from lab.cloud.server import CloudStandIn

LIFETIME = 900


def main(directory: Path) -> None:
    if not sandbox.is_inside():
        sys.exit("The stand-in runs inside the lab: make lab")
    region = account.small_region()
    region.delay = 0.2
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "node.json").write_text(json.dumps(account.add_node(region, "cloud-1", "vsw-a1")))
    with closing(CloudStandIn(region)) as cloud:
        variables = directory / "variables.json"
        variables.write_text(json.dumps({f"eni_{name}": value for name, value in account.variables(cloud.url).items()}))
        for _second in range(LIFETIME):
            if not variables.exists():
                return
            time.sleep(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
