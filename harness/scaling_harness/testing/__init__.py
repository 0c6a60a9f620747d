"""Conformance checks for plugins, and the Hypothesis strategies that they draw from.

@pytest.mark.parametrize("check", sh.testing.checks("my_law.py"), ids=str)
def test_conformance(check):
    check()
"""

from scaling_harness.testing import strategies
from scaling_harness.testing.properties import CheckFailed
from scaling_harness.testing.suite import Check, checks, checks_for

__all__ = ["Check", "CheckFailed", "checks", "checks_for", "strategies"]
