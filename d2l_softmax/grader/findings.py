"""What can be said about a learner's work, and the verdict that follows."""

from dataclasses import dataclass, field

from ..base.errors import printable
from ..base.report import Json

KINDS = ["softmax_loss", "svm_loss", "softmax", "cross_entropy", "accuracy", "sgd"]
COURSE = [f"{kind}_{form}" for kind in KINDS[:2] for form in ("naive", "vectorized")]
KNOWN = [*COURSE, *KINDS, "LinearClassifier"]
TRAINING = "training"  # the row for a file's pieces working together
VERDICTS = ["pass", "warn", "unjudged", "todo", "fail"]  # from best to worst

_CODES = {
    "warn": """no-max-shift global-max log-after-softmax clipped unstable edge-case no-autograd
        grad-not-cleared skipped-line learns-nothing unused-parameter
        misprint-of-the-book""",
    "unjudged": "not-judged no-training",
    "todo": "todo",
    "fail": """missing-mean double-mean wrong-divisor wrong-sign wrong-factor missing-one-hot
        missing-classes missing-bias missing-keepdims
        wrong-axis softmax-twice partial-shift not-normalised missing-exp
        missing-log extra-log all-classes wrong-index last-example hinge-true-class hinge-margin
        hinge-no-max hinge-count penalty-missing-loss penalty-missing-gradient penalty-factor
        penalty-divided-by-n penalty-times-n wrong-penalty counts-mistakes no-update missing-lr
        grad-partly-cleared wrong-loss wrong-gradient wrong-value wrong-update wrong-shape
        changed-input ignored-argument batch-size-as-rate one-batch wrong-batch reported-loss
        reported-accuracy extra-activation exception syntax-error timeout memory crash no-function
        required does-not-learn infinite-loss no-gradient unequal-rates swapped-arguments""",
}
CODES = {code: verdict for verdict, codes in _CODES.items() for code in codes.split()}
IN_TRAINING = CODES | {"grad-not-cleared": "fail"}  # `sgd` may leave it to the loop; a loop may not
UNEXPLAINED = {"wrong-loss", "wrong-gradient", "wrong-value"}  # no known mistake fits
OTHER_CONTRACT = UNEXPLAINED | {"exception", "wrong-shape"}  # as a function for another job gives


class Stop(Exception):
    """There is nothing to measure. `progress` says how far the code got."""

    def __init__(self, code: str, message: str, progress: float = float("inf")) -> None:
        self.code, self.message, self.progress = code, message, progress


class Mistake(RuntimeError):
    """Raised within the learner's code, in place of an error of torch's whose cause is known."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass
class Result:
    """One function's row, or training's."""

    file: str
    function: str | None
    findings: list[Json] = field(default_factory=list)
    conventions: list[str] = field(default_factory=list)
    kind: str | None = None  # what the function was judged as
    student: str = ""  # the file or folder that was handed in

    def add(self, code: str, message: str, example: Json | None = None) -> "Result":
        assert code in CODES, f"{code} needs a verdict in findings.py"
        if all(message != finding["message"] for finding in self.findings):
            self.findings.append({"code": code, "message": message, "example": example})
        return self

    def note(self, convention: str) -> None:
        if convention not in self.conventions:
            self.conventions.append(convention)

    @property
    def codes(self) -> list[str]:
        return list(dict.fromkeys(finding["code"] for finding in self.findings))

    @property
    def verdict(self) -> str:
        levels = IN_TRAINING if self.function == TRAINING else CODES
        return max((levels[code] for code in self.codes), key=VERDICTS.index, default="pass")

    def __str__(self) -> str:
        conventions = f"  ({'; '.join(self.conventions)})" if self.conventions else ""
        lines = [f"{self.verdict}  {self.function or self.file}{conventions}"]
        for finding in self.findings:
            lines.append(f"  {finding['code']}: {finding['message']}")
            if shown := finding["example"]:
                lines += [f"    {name} = {value}" for name, value in shown["input"].items()]
                if "of" in shown:
                    lines.append(f"    {shown['of']}:")
                lines += [f"    expected {shown['expected']}", f"    got      {shown['got']}"]
        return "\n".join(map(printable, lines))
