"""Leave a page, and the same as JSON, on the controller."""

from __future__ import annotations

import json
from pathlib import Path

from ....module_utils.records import write_atomically
from ..findings import RunError
from ..objects import Obj


def write_page(directory: str, name: str, page: str, data: Obj, variable: str) -> str:
    """Returns a line for the report."""
    path = Path(directory, f"{name}.html").absolute()
    try:
        write_atomically(path.with_suffix(".json"), json.dumps(data, indent=1) + "\n")
        write_atomically(path, page)
    except OSError as error:
        raise RunError(f"Cannot write to {variable}: {error}.") from None
    return f"Page: {path}, and the same as .json"
