"""A connection that systemd drops at once. The socket is a stand-in, and test_following_nodes.py has the real one."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils import systemd


@pytest.mark.parametrize(("user", "advice"), [(1000, "Run as root."), (0, "If it was restarting, run again.")])
def test_only_another_user_is_told_to_be_root(tmp_path, monkeypatch, user, advice):
    # Relative, because a socket's path has at most 107 bytes.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(systemd, "SOCKET", Path("private"))
    monkeypatch.setattr(os, "geteuid", lambda: user)
    with socket.socket(socket.AF_UNIX) as server, ThreadPoolExecutor(1) as pool, closing(systemd.Systemd()) as client:
        server.settimeout(10)
        server.bind("private")
        server.listen()
        pool.submit(lambda: server.accept()[0].close())
        with pytest.raises(systemd.NodeError, match=advice):
            client.connect()
