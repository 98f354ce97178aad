"""Plant one mistake at a time in a copy of the tracks, and require the tests to fail."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

MISTAKES = [
    ("scratch/losses.py", "log_P.exp() - Y", "log_P.exp() + Y"),
    ("scratch/losses.py", "O - O.amax(-1, keepdim=True)", "O"),
    ("scratch/losses.py", "O.amax(-1, keepdim=True)", "O.max()"),
    ("scratch/losses.py", "X - X.amax(-1, keepdim=True)", "X"),
    ("scratch/losses.py", "active - Y", "active + Y"),
    ("scratch/model.py", "dO / len(X)", "dO"),
    ("scratch/metrics.py", "total / n", "total / len(y)"),
    ("scratch/train.py", "value=-1", "value=1"),
    ("scratch/train.py", "(self.weight_decay, ", "(2 * self.weight_decay, "),
    ("scratch/train.py", " / batch_size", ""),
    ("scratch/cs231n.py", "alpha=2 * reg", "alpha=reg"),
    ("scratch/cs231n.py", "o - o.max()", "o"),
    ("scratch/cs231n.py", "dW / N", "dW"),
    ("concise/train.py", "loss.backward()", "(-loss).backward()"),
    ("concise/losses.py", " / len(O)", ""),
    ("concise/train.py", ": weight_decay}", ": weight_decay / 2}"),
    ("concise/train.py", "lr, momentum)", "lr, momentum, weight_decay=weight_decay)"),
    ("concise/metrics.py", "total / n", "total / len(y)"),
    ("concise/losses.py", "margin) * C", "margin)"),
    (
        "concise/losses.py",
        "nn.CrossEntropyLoss()",
        "lambda O, y: F.nll_loss(O - O.exp().sum(1, True).log(), y)",
    ),
]


def status(file: str = "", old: str = "", new: str = "") -> int:
    with tempfile.TemporaryDirectory() as copy:
        for folder in "scratch", "concise", "d2l_softmax", "tests":
            shutil.copytree(Path(__file__).parents[1] / folder, Path(copy, folder))
        if file:
            source = Path(copy, file).read_text()
            assert old in source, f"{file} no longer has {old!r}"
            Path(copy, file).write_text(source.replace(old, new, 1))
        tests = "tests/test_values.py", "tests/test_parity.py"
        command = sys.executable, "-m", "pytest", "-x", *tests
        return subprocess.run(command, cwd=copy, capture_output=True).returncode


if __name__ == "__main__":
    assert status() == 0, "the tests fail with no mistake planted"
    missed = [mistake for mistake in MISTAKES if status(*mistake) != 1]
    print(f"{len(MISTAKES) - len(missed)} of {len(MISTAKES)} mistakes caught", *missed, sep="\n")
    sys.exit(bool(missed))
