"""Run programs in turn, each in a new process, for their output, time and peak memory."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from typing import Any

Result = dict[str, Any]


def run(*arguments: Any) -> Result:
    """What `python arguments` printed as JSON, with its wall time and peak megabytes.

    As in a shell, a first argument NAME=value sets a variable of the environment.
    """
    environment = dict(os.environ)
    if setting := re.fullmatch(r"([A-Z_]+)=(.*)", str(arguments[0])):
        environment[setting[1]], arguments = setting[2], arguments[1:]
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, stdout=output, stderr=errors, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status:
            sys.exit(f"{' '.join(command)[:200]} failed:\n{errors.read()}")
        text = output.read()
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return (json.loads(text) if text.startswith(b"{") else {}) | {"wall": wall, "peak": peak}


def in_turn(programs: dict[str, list[Any]], rounds: int) -> dict[str, list[Result]]:
    """Each round runs the programs in turn, so that a slow spell of the machine hits them all.

    One that takes more than 6 seconds runs in every third round.
    """
    results: dict[str, list[Result]] = {name: [] for name in programs}
    for i in range(rounds):
        print(f"round {i + 1} of {rounds}", file=sys.stderr)
        for name, arguments in programs.items():
            if i % 3 == 0 or results[name][-1]["wall"] < 6:
                results[name].append(run(*arguments))
    return results
