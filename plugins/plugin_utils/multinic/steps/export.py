"""Write the files for switches and device plugins."""

from __future__ import annotations

from pathlib import Path

from ....module_utils.records import read_text, write_atomically
from ...engine.findings import failure
from ...engine.report import Effect, Report
from ...engine.role import Outcome
from ..exports import export_files
from ..network_plan import Fate
from ..planner import MultinicPlan

EXPORTED = "export file(s)"


def export(planned: MultinicPlan, outcome: Outcome, directory: Path, check_mode: bool, report: Report) -> None:
    for network in planned.networks:
        if str(network.ref) in outcome.blocked or network.fate not in (Fate.SERVED, Fate.REMOVED):
            continue
        files, findings = export_files(network.network, network.published) if network.network else ({}, [])
        report.findings += findings
        try:
            for path in {directory / f"{network.name}.{kind}.json" for kind in ("routes", "rdma-devices")}:
                text = files.get(path.name)
                if read_text(path) != text and (text or not findings):
                    report.note([Effect(path.name, EXPORTED)])
                    if not check_mode:
                        write_atomically(path, text) if text else path.unlink()
        except OSError as error:
            report.findings.append(failure("multinic_export_dir", f"Cannot write there: {error}."))
