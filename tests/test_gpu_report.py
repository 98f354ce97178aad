"""`make gpu`, on the simulated device."""

import contextlib
import os
import runpy
import sys

import psutil
from helpers import ROOT

REPORT = ROOT / "benchmarks/gpu/report.py"


def test_every_trial_works_on_the_simulated_device(sim, python, offline):
    result = python(REPORT, "--device", sim, "--small")
    assert result.returncode == 0 and "15 of 15 trials worked" in result.stdout, result.stdout
    assert "The tracks agree at all 40 steps" in result.stdout and "2 passed" in result.stdout


def test_the_report_goes_on_after_a_failure(python, offline):
    result = python(REPORT, "--device", "cuda:99", "--small", "compare", "jax")
    lines = dict(line.split(maxsplit=1) for line in result.stdout.splitlines() if line)
    assert result.returncode == 1 and "1 of 2 trials worked" in result.stdout
    assert lines["compare"].startswith("FAILED") and "cuda:99 is not available" in lines["compare"]


def test_the_mark_selects_the_graph_tests_and_no_cpu_case(python):
    listed = python("-m", "pytest", ROOT / "tests/engine", "--co", "-q", "-m", "accelerator").stdout
    assert "test_a_replayed_step_equals_the_eager_one" in listed and "cpu-" not in listed


BROKEN_PLUGIN = """
def pytest_runtest_call():
    raise OSError("the driver is too old\\nand a second line")
"""


def test_the_report_says_why_tests_failed(sim, python, offline, tmp_path, monkeypatch):
    (tmp_path / "broken_plugin.py").write_text(BROKEN_PLUGIN)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("PYTEST_PLUGINS", "broken_plugin")
    result = python(REPORT, "--device", sim, "--small", "tests")
    assert result.returncode == 1 and "2 failed" in result.stdout
    assert "2 x OSError: the driver is too old (in test_" in result.stdout


TRIAL_THAT_ENDS_EARLY = """
import os, subprocess, sys
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
print(child.pid, file=sys.stderr, flush=True)
os._exit(7)
"""


def test_a_trial_that_ends_early_leaves_nothing_running():
    run_and_clear_up = runpy.run_path(str(REPORT.with_name("processes.py")))["run_and_clear_up"]
    status, child_pid = run_and_clear_up([sys.executable, "-c", TRIAL_THAT_ENDS_EARLY])
    assert status == 7
    with contextlib.suppress(psutil.NoSuchProcess):
        child = psutil.Process(int(child_pid))
        psutil.wait_procs([child], timeout=2)
        assert child.status() == psutil.STATUS_ZOMBIE  # dead, though nobody has collected it
