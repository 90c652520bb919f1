"""What a node says of its own records."""

import json
import os
import signal
import subprocess

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils import records
from ansible_collections.multinic.gitops.plugins.module_utils.records import NodeError, Records


def test_lslocks_names_the_process_that_holds_the_lock(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "LOCK_SECONDS", 0.1)
    held = Records(tmp_path)
    held.directory.mkdir()
    command = ["flock", "--no-fork", held.directory, "cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as holder:
        holder.stdin.write(b"\n")
        holder.stdout.readline()
        with pytest.raises(NodeError, match=f"lock on {held.directory} .* find it with lslocks"), held.locked():
            pass
        locks = json.loads(subprocess.check_output(["lslocks", "--json", "--notruncate"]))["locks"]
        assert [int(lock["pid"]) for lock in locks if lock["path"] == str(held.directory)] == [holder.pid]
        os.kill(holder.pid, signal.SIGTERM)
        with held.locked():
            assert holder.wait() == -signal.SIGTERM


def test_the_release_that_wrote_a_record_reads_it(tmp_path, monkeypatch):
    """A higher FORMAT stands in for a later release."""
    held, later = Records(tmp_path), records.FORMAT + 1
    with monkeypatch.context() as release:
        release.setattr(records, "FORMAT", later)
        held.remove({"name": "train", "ledger_uid": "a", "serial": 7})
    with pytest.raises(NodeError, match="Upgrade the collection"):
        held.fences()
    monkeypatch.setattr(records, "FORMAT", later)
    assert held.fences() == {"train": {"ledger_uid": "a", "serial": 7}}
