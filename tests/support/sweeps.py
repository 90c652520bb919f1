"""Tests that repeat one scenario for every seed or every write."""

import os


def sweep(values, every):
    """All the values with MULTINIC_WHOLE_SWEEPS, which CI sets. Otherwise the last, and one in `every` before it."""
    return list(values) if os.environ.get("MULTINIC_WHOLE_SWEEPS") else list(values)[::-every]
