import pytest

from lab import full, sandbox


@pytest.fixture(scope="module")
def full_lab(in_sandbox):
    """Two nodes with real kubelets, on two rails."""
    if not sandbox.has_real_root():
        pytest.skip("the full lab needs root")
    with full.full_lab() as lab:
        yield lab
