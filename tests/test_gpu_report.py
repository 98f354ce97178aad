"""`make gpu`, on the simulated device."""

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
