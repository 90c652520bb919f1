"""Advice that an action plugin gives itself, or that is about a host's variable."""

from lab.paths import CNI_PLUGINS
from tests.support.builders import network


def test_a_proposal_needs_hosts_and_a_file_of_its_own(bare_site):
    site = bare_site

    def play(file="train.yml", **options):
        done = site.playbook(
            name="multinic.gitops.propose", multinic_proposal_file=file, multinic_lldp_wait=0, **options
        )
        return done.stdout if done.returncode else (site.home / file).read_text()

    site.add_node("node-1")
    (site.home / "train.yml").write_text("mine")
    assert "No host gave its facts. Check the inventory's group multinic_nodes" in play(hosts={})
    assert "differs from the proposal. Choose another file, or delete it" in play()
    proposal = play("other.yml")
    (site.home / "train.yml").unlink()
    assert (play(), "kind: MultiNicNetwork" in proposal) == (proposal, True)


def test_the_preflight_needs_credentials_and_the_plugins_directory(bare_site):
    site = bare_site
    host = site.host_variables(site.add_node("node-1"))

    def play(directory, **environment):
        hosts = {"node-1": host | {"multinic_cni_bin_dir": str(directory)}}
        options = {"hosts": hosts, "environment": site.environment() | environment, "multinic_manifests": [network()]}
        return site.playbook(name="multinic.gitops.preflight", **options)

    elsewhere = site.home / "elsewhere"
    elsewhere.mkdir()
    (elsewhere / "multus").touch(0o755)
    for name in ("macvlan", "host-local"):
        (elsewhere / name).symlink_to(CNI_PLUGINS / name)
    assert "Check the credentials" in play(elsewhere, K8S_AUTH_API_KEY="expired").stdout
    assert "If they are elsewhere, set multinic_cni_bin_dir" in play(site.home).stdout
    done = play(elsewhere)
    assert done.returncode == 0, done.stdout
