"""Every registered plugin is checked here, so a new built-in needs no test of its own."""

import pytest

from scaling_harness import testing


@pytest.mark.parametrize("check", testing.checks(), ids=str)
def test_conformance(check):
    check()
