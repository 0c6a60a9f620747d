import pytest

from scaling_harness import testing


@pytest.mark.parametrize("check", testing.checks("example_scaling_law"), ids=str)
def test_conformance(check):
    check()
