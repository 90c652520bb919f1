import os
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.rollout import sequence
from lab import guest_kernel, sandbox
from lab.fabric import two_rails
from lab.paths import CHECKOUT, RUNTIME

pytest.register_assert_rewrite("tests.support")
from tests.support.cluster import Cluster  # noqa: E402
from tests.support.full_lab import full_lab  # noqa: E402, F401
from tests.support.shared_server import SharedServer  # noqa: E402
from tests.support.site import Site  # noqa: E402

# Cloud SDKs would ask an instance-metadata address for credentials.
os.environ.update(ALIBABA_CLOUD_ECS_METADATA_DISABLED="true", AWS_EC2_METADATA_DISABLED="true")
# The lab's Go programs are short-lived, and would spend a quarter of their time collecting garbage. The workers keep
# the cores busy, so a second thread would only spin.
os.environ.update(GOGC="500", GOMEMLIMIT="768MiB", GOMAXPROCS="1", GODEBUG="madvdontneed=0")
# Go's monitor thread would wake every 20 microseconds. Child processes inherit the slack.
Path("/proc/self/timerslack_ns").write_text("2000000")
os.environ["PYTHONPATH"] = str(CHECKOUT / "tests/support/quick_start")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "playbooks" or {"on_guest", "full_lab"} & set(item.fixturenames):
            item.add_marker("slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("MULTINIC_FORBID_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped here: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def conformance():
    directory = os.environ.get("MULTINIC_CONFORMANCE_DATA")
    if not directory:
        pytest.skip("MULTINIC_CONFORMANCE_DATA does not name the conformance data")
    return Path(directory)


@pytest.fixture(scope="session")
def in_sandbox():
    if not sandbox.is_inside():
        pytest.skip("needs the lab's sandbox: use `make test`")


@pytest.fixture(scope="session")
def _shared_server(in_sandbox):
    with closing(SharedServer()) as shared:
        yield shared


@pytest.fixture(scope="module")
def api(request, _shared_server):
    """The worker's API server. A module that sets OWN_CLUSTER gets the one of `cluster`."""
    if getattr(request.module, "OWN_CLUSTER", False):
        server = request.getfixturevalue("cluster").api
        server.install_nad_crd()
        yield server
    else:
        with _shared_server.lent() as server:
            yield server


@pytest.fixture(scope="session")
def on_guest(in_sandbox, testrun_uid):
    """Calls a function on a kernel that has ipvlan, bonds, VLANs and VRFs. All workers of a run share one guest."""
    if not guest_kernel.is_available():
        pytest.skip("needs a kernel with ipvlan, or the QEMU guest that `make test` installs on Debian and Ubuntu")
    return partial(guest_kernel.call, RUNTIME / f"guest-{testrun_uid}")


@pytest.fixture(scope="module")
def cluster(in_sandbox):
    """An API server for one test module alone, so that its CRDs and policies reach no other."""
    with closing(Cluster()) as made:
        yield made


@pytest.fixture
def bare_site(api):
    """A cluster and a fabric with no nodes yet."""
    with closing(Site(api)) as site:
        yield site


@pytest.fixture
def site(bare_site):
    """Three nodes on two rails."""
    return bare_site.build(two_rails)


@pytest.fixture
def own_site(in_sandbox):
    """The same, on a server that ends with the test, and takes other roles' CRDs and policies along."""
    with closing(Cluster()) as cluster:
        cluster.api.install_nad_crd()
        made = Site(cluster.api).build(two_rails)
        with closing(made.proxy), closing(made.fabric):
            yield made


@pytest.fixture(scope="session", autouse=True)
def _nothing_changes_a_plan():
    """Holds every run and render in this process to it."""

    def checked(function):
        def call(cluster, planned, *arguments):
            before = repr(planned)
            result = function(cluster, planned, *arguments)
            is_unchanged = repr(planned) == before
            assert is_unchanged, f"{function.__name__} has changed the plan. Return a new one, or use Orders."
            return result

        return call

    with pytest.MonkeyPatch.context() as patch:
        for function in (sequence.before_nodes, sequence.after_nodes):
            patch.setattr(sequence, function.__name__, checked(function))
        yield
