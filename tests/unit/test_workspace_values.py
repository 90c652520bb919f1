"""What one step leaves in the workspace, the next gets whole."""

import errno
import fcntl
import time
from concurrent.futures import ThreadPoolExecutor

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.workspace import Key, Workspace
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.addresses import network_of
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.ledger import Block, Port, Setup


def test_a_block_keeps_every_field_and_its_type(tmp_path):
    port = Port("eth1", "10.0.1.1", "fd10::1", ("10.0.1.254",), ("10.0.1.1/24",), Setup(mtu=9000))
    prefixes = (network_of("192.168.0.0/24"), network_of("fd99::/64"))
    block = Block(3, "node-1", port, prefixes, pending=True, retired_at=7, cleaned=True, successor="node-2")
    assert all(getattr(block, name) != default for name, default in Block._field_defaults.items())

    workspace = Workspace.create(tmp_path)
    workspace.put(Key("block"), block)

    assert repr(workspace.get(Key("block"))) == repr(block)


def test_a_shared_value_is_made_once_however_many_ask_at_the_same_time(tmp_path):
    workspace, made = Workspace.create(tmp_path), []

    def make():
        made.append(None)
        time.sleep(0.05)
        return len(made)

    with ThreadPoolExecutor(5) as pool:
        assert list(pool.map(workspace.shared, [Key("code")] * 5, [make] * 5)) == [1] * 5


def test_a_shared_value_needs_no_file_system_with_locks(tmp_path, monkeypatch):
    def refuse(*_arguments):
        # As Lustre does when it is mounted with noflock.
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", refuse)
    assert Workspace.create(tmp_path).shared(Key("code"), lambda: b"code") == b"code"
