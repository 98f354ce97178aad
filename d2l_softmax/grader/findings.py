"""What `check` can say about a function, and the verdict that follows."""

from dataclasses import dataclass, field
from typing import Any

KINDS = ["softmax_loss", "svm_loss", "softmax", "cross_entropy", "accuracy", "sgd"]
COURSE = [f"{kind}_{form}" for kind in KINDS[:2] for form in ("naive", "vectorized")]
KNOWN = [*COURSE, *KINDS[2:]]
VERDICTS = ["pass", "warn", "todo", "fail"]  # from best to worst

# Every code that is not listed here fails.
MILDER = {
    "todo": "todo",
    "no-max-shift": "warn",
    "global-max": "warn",
    "log-after-softmax": "warn",
    "clipped": "warn",
    "unstable": "warn",
    "edge-case": "warn",
    "no-autograd": "warn",
    "grad-not-cleared": "warn",
    "skipped-line": "warn",
}


@dataclass
class Result:
    """One function's row."""

    file: str
    function: str | None
    findings: list[dict[str, Any]] = field(default_factory=list)
    conventions: list[str] = field(default_factory=list)

    def add(self, code: str, message: str, example: dict[str, Any] | None = None) -> None:
        if all(message != finding["message"] for finding in self.findings):
            self.findings.append({"code": code, "message": message, "example": example})

    @property
    def verdict(self) -> str:
        levels = [MILDER.get(finding["code"], "fail") for finding in self.findings]
        return max(levels, key=VERDICTS.index, default="pass")
