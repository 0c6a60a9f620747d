"""Timing, simulated tables of any size, and whole commands."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import scaling_harness as sh
from scaling_harness.fitting.simulate import BESIROGLU
from scaling_harness.reports.document import number

COMMAND = str(Path(sys.executable).with_name("scaling-harness"))


def side_by_side(*functions, seconds=1.0, most=200):
    """Each function's median time in seconds, after a warm-up, taking turns so that all meet the
    same load."""
    for function in functions:
        function()
    times, deadline = [], time.perf_counter() + seconds * len(functions)
    while not times or (len(times) < most and time.perf_counter() < deadline):
        row = []
        for function in functions:
            began = time.perf_counter()
            function()
            row.append(time.perf_counter() - began)
        times.append(row)
    return np.median(times, axis=0)


def ms(seconds):
    return number(1000 * seconds)


def simulated(count, repeated=False):
    """Scattered runs with 0.5% noise, on a coupled surface so that no law is degenerate."""
    rng = np.random.default_rng(count)
    N, D = 10 ** rng.uniform(7.5, 10, count), 10 ** rng.uniform(9, 11.5, count)
    design = pd.DataFrame({"N": N.round(), "D": D.round()})
    params = {**BESIROGLU, "k": 0.8, "A": 2400, "B": 15000, "alpha": 0.43, "beta": 0.46}
    if repeated:
        design["U"] = design["D"] / rng.choice([1, 1, 2, 4, 16], count)
        return sh.simulate(
            "skaling-muennighoff", {**params, "r_D": 15, "r_N": 5}, design, noise=0.005
        )
    return sh.simulate("skaling", params, design, noise=0.005)


def command(*arguments, cache=None):
    """The seconds of a whole command, and the peak megabytes of all its processes together.

    Memory is the proportional set size, which counts a shared library once, and needs Linux.
    """
    environment = os.environ | ({"SCALING_HARNESS_CACHE": str(cache)} if cache else {})
    began = time.perf_counter()
    quiet, peak = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}, 0
    with psutil.Popen([COMMAND, *map(str, arguments)], env=environment, **quiet) as process:
        while True:
            with suppress(psutil.TimeoutExpired):
                if process.wait(0.25):
                    raise SystemExit(f"failed: scaling-harness {' '.join(map(str, arguments))}")
                return time.perf_counter() - began, peak / 1e6
            with suppress(psutil.Error):
                family = (process, *process.children(recursive=True))
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
