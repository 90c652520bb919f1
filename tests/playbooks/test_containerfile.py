"""The Containerfile under buildah. With no registry or index here, its base image has the dependencies already."""

import os
import subprocess
from dataclasses import replace

import pytest

from lab import images, sandbox
from lab.paths import CHECKOUT, DEBIAN

# buildah keeps a cache in /var/lib, wherever its storage is.
APART = ("unshare", "--mount", "sh", "-c", 'mount -t tmpfs buildah /var/lib && exec "$@"', "sh")


def test_the_image_builds_and_runs_the_collection_as_an_unprivileged_user(in_sandbox, tmp_path):
    if not sandbox.has_real_root():
        pytest.skip("buildah needs root")
    runner = images.runner("localhost/base:1", libraries=["pip"])
    *lower, top = runner.layers
    without_ours = {path: source for path, source in top.items() if "/multinic/" not in path}
    without_ours["/etc/passwd"] = tmp_path / "passwd"
    (tmp_path / "passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    replace(runner, layers=(*lower, without_ours), user="").save(tmp_path / "base.tar")
    (tmp_path / "policy.json").write_text('{"default": [{"type": "insecureAcceptAnything"}]}')

    # No container gets a network, but buildah insists on finding netavark.
    environment = os.environ | {"CONTAINERS_HELPER_BINARY_DIR": str(DEBIAN / "usr/lib/podman")}

    def buildah(*arguments):
        storage = [f"--root={tmp_path}/root", f"--runroot={tmp_path}/run", "--storage-driver=overlay"]
        done = subprocess.run(
            [*APART, "buildah", *storage, *arguments], env=environment, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    # By default it asks for higher limits than a machine may allow.
    limits = ["--ulimit=nofile=1024:1024", "--ulimit=nproc=4096:4096"]
    offline = [f"--signature-policy={tmp_path}/policy.json", "--isolation=chroot", *limits]
    buildah("build", *offline, f"--build-arg=BASE=docker-archive:{tmp_path}/base.tar", "--tag=built", CHECKOUT)
    container = buildah("from", *offline, "--pull=never", "built")
    script = "id -un && ansible-playbook --list-tasks multinic.gitops.multinic"
    user, *tasks = buildah("run", "--isolation=chroot", container, "sh", "-c", script).splitlines()
    assert user == "runner"
    assert any("take the Lease" in line for line in tasks)
