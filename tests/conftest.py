import os

import pytest
from hypothesis import HealthCheck, settings

import scaling_harness as sh

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests never read or write the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCALING_HARNESS_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def public():
    """Loads a public grid by name, or skips the test: tests never reach the internet."""

    def load(name):
        if not os.environ.get("SCALING_HARNESS_MIRROR"):
            pytest.skip(f"needs the public grid {name}: set SCALING_HARNESS_MIRROR to a copy")
        return sh.load_grid(name)

    return load


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and returns its exit code, stdout and stderr."""
    from scaling_harness.cli.app import main

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return (ended.value.code or 0, *capsys.readouterr())

    return run
