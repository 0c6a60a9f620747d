import re

import pytest

import scaling_harness as sh
from scaling_harness.contracts.registry import Registry

LAW = """
import scaling_harness as sh
N, A, alpha, stray = sh.symbols("N A alpha stray")

@sh.hookimpl
def scaling_laws():
    bounds = {"A": sh.Parameter(0), "alpha": sh.Parameter(0.01, 2)}
    return [sh.Law(name="mine", inputs=("N",), formula=A / N**alpha, parameters=bounds)]
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"mine"', '"skaling"', "Duplicate law name 'skaling'"),
        ("def scaling_laws", "def scaling_law", "Did you mean 'scaling_laws'?"),
        ("N**alpha", "N**alpha + stray", "undeclared symbol stray"),
        ("import scaling_harness as sh", "import no_such_module", "line 2: ModuleNotFoundError"),
        ("@sh.hookimpl", "", "adds no plugin"),
        ("A / N**alpha", "A / N", "does not use the parameter alpha"),
        ("sh.Parameter(0)", "(0, 1)", "sh.Parameter(low, high)"),
    ],
)
def test_a_faulty_plugin_file_is_refused_with_its_cause(tmp_path, old, new, message):
    (tmp_path / "mine.py").write_text(LAW.replace(old, new))
    with pytest.raises(sh.PluginError, match=re.escape(message)):
        sh.registry([tmp_path / "mine.py"])


def test_an_edited_plugin_file_is_loaded_afresh(tmp_path):
    for name in ("first", "second"):
        (tmp_path / "mine.py").write_text(LAW.replace("mine", name))
        assert sh.registry([tmp_path / "mine.py"]).law(name).name == name


def test_one_broken_installed_plugin_leaves_the_others(tmp_path, monkeypatch):
    info = tmp_path / "extra-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: extra\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[scaling_harness]\na = a_broken\nb = b_working\n")
    (tmp_path / "a_broken.py").write_text("raise RuntimeError('no GPU')")
    (tmp_path / "b_working.py").write_text(LAW)
    monkeypatch.syspath_prepend(tmp_path)
    known = Registry()
    assert {"mine", "skaling"} <= known.entries["law"].keys()
    assert known.problems == ["Cannot load the plugin a_broken: RuntimeError: no GPU"]


@pytest.mark.parametrize(
    ("kind", "spec", "message"),
    [
        ("law", "chinchila", "Did you mean 'chinchilla'?"),
        ("law", "chinchilla:alpah=0.3", "Did you mean 'alpha'?"),
        ("law", "chinchilla:E=nan", "E cannot be 'nan'"),
        ("law", "lovelace:parameters=7", "less than or equal to 4"),
        ("objective", "log-huber:delta=-1", "greater than 0"),
        ("objective", "log-huber:0.05", "name:option=value"),
        ("optimizer", "lbfgsb:coordinates=polar", "'scaled', 'log' or 'raw'"),
    ],
)
def test_a_bad_spec_is_refused_with_the_fix(kind, spec, message):
    with pytest.raises(sh.HarnessError, match=re.escape(message)):
        sh.registry().get(kind, spec)


def test_a_spec_sets_options_and_holds_parameters():
    law = sh.registry().law("lovelace: parameters=2, E=1.5")
    assert law.fixed == {"delta": 1, "gamma": 1, "E": 1.5}
    assert sh.registry().objective("log-huber:delta=0.05").delta == 0.05
