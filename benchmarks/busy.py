"""With every core busy, time each command against itself on one thread."""

import os
import subprocess
import sys
import tempfile
from statistics import median

from measure import run

COMMANDS = [
    "train",
    "train --track concise",
    "train --batch-size 4096",
    "compare",
    "sweep --epochs 3",
    "gradcheck",
    "evaluate run",
    "predict run fashion-mnist",
    "plot run",
]


def main(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        run("-m", "d2l_softmax", "train", "--out", "run")
        spin = [sys.executable, "-c", "while True: pass"]
        others = [subprocess.Popen(spin) for _ in range(os.cpu_count() or 1)]
        try:
            print("| command | as it chooses | on one thread | ratio |\n|---|---|---|---|")
            for command in COMMANDS:
                program, own, single = ["-m", "d2l_softmax", *command.split()], [], []
                for _ in range(rounds):
                    own.append(run(*program)["wall"])
                    single.append(run("OMP_NUM_THREADS=1", *program)["wall"])
                a, b = median(own), median(single)
                print(f"| `{command}` | {a:.1f} s | {b:.1f} s | {a / b:.2f} |", flush=True)
        finally:
            for process in others:
                process.kill()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
