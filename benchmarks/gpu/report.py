"""Try everything on a GPU in one unattended run, and end with a short report.

    python benchmarks/gpu/report.py

The trials run in another process. After a failure a new one goes on with the rest, since a CUDA
error can spoil all that follows it in a process.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from processes import run_and_clear_up

TRIALS = Path(__file__).resolve().with_name("trials.py")
SECONDS = 285  # for all the trials, which leaves the report within five minutes
SMALL_SECONDS = 1800  # the tests run --small, and a slow or busy machine must not fail them
FAILURE_LENGTH = 1000  # characters: room for the causes of failed tests, yet short enough to send


def run_trials(names: list[str], options: list[str], deadline: float) -> dict[str, str]:
    """Each trial's outcome, up to and with the first that fails or runs out of time."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        log = Path(folder, "outcomes")
        log.touch()
        command = [sys.executable, TRIALS, *options, "--log", log, "--until", str(deadline), *names]
        status, errors = run_and_clear_up(command, cwd=folder, MPLBACKEND="agg")
        outcomes = dict(map(json.loads, log.read_text().splitlines()))
    if status and len(outcomes) < len(names):
        lines = errors.strip().splitlines() or ["no message"]
        ran_out = any(line.startswith("Timeout (") for line in lines)  # in faulthandler's words
        cause = "out of time" if ran_out else lines[-1][:FAILURE_LENGTH]
        outcomes[names[len(outcomes)]] = f"FAILED: {cause}"
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="or sim, the tests' simulated device")
    parser.add_argument("--small", action="store_true", help="tiny sizes, to try the report itself")
    parser.add_argument("names", nargs="*", help="the trials to run; all by default")
    args = parser.parse_args()
    options = ["--device", args.device, *(["--small"] if args.small else [])]
    start = time.time()
    deadline = start + (SMALL_SECONDS if args.small else SECONDS)
    names = args.names or json.loads(subprocess.check_output([sys.executable, TRIALS]))

    outcomes: dict[str, str] = {}
    while (rest := [name for name in names if name not in outcomes]) and time.time() < deadline:
        print(f"Running {len(rest)} trials...", file=sys.stderr)
        outcomes |= run_trials(rest, options, deadline)
    print(f"d2l-softmax on {args.device}, in {time.time() - start:.0f} s\n")
    for name in names:
        print(f"{name.replace('_', ' '):22}{outcomes.get(name, 'NOT RUN: out of time')}")
    good = [name for name in outcomes if not outcomes[name].startswith("FAILED")]
    print(f"\n{len(good)} of {len(names)} trials worked.")
    sys.exit(len(good) < len(names))


if __name__ == "__main__":
    main()
