"""Say why tests failed. The machine may be out of reach by the time that its report is read."""

from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

MOST_CAUSES = 3  # one fault can fail hundreds of tests, so a few causes cover most of them
CAUSE_LENGTH = 160  # characters: room for an exception's type and its first sentence


def commonest_causes(junit_file: Path) -> list[str]:
    """Each cause, with how many tests it failed and the first of them."""
    tests_by_cause = defaultdict(list)
    for test in ElementTree.parse(junit_file).iter("testcase"):
        for fault in test.findall("failure") + test.findall("error"):
            first_line = fault.get("message", "").partition("\n")[0]
            tests_by_cause[first_line[:CAUSE_LENGTH]].append(test.get("name"))

    ranked = sorted(tests_by_cause.items(), key=lambda item: len(item[1]), reverse=True)
    return [f"{len(tests)} x {cause} (in {tests[0]})" for cause, tests in ranked[:MOST_CAUSES]]
