"""What a result must say of the user's data, so that its scores do not mislead."""

import shlex

from .errors import listed, printable
from .report import Json

MOST_ITEMS = 12
# A fact's sentence, and the form of each item if the fact is a list or a mapping.
SENTENCES = {
    "label": ("Label: {}", ""),
    "classes": ("Classes, with their rows: {}", "{} ({:,})"),
    "lone": ("Only one row has the class {}: is it a typo?", "{!r}"),
    "merged": ("Spellings merged: {}", "{!r} as {!r}"),
    "dropped": ("Dropped: {}", "{} ({})"),
    "encoded": ("One-hot encoded, with their categories: {}", "{} ({})"),
    "merged_categories": ("Spellings of categories merged: {}", "{} (such as {})"),
    "units": ("Numbers with a unit: {}", "{} ({})"),
    "dates": ("Dates and times, counted in days: {}", "{} ({})"),
    "gap_words": ("Words read as gaps: {}", "{} ({})"),
    "filled": ("Gaps filled: {}", "{} ({:,})"),
    "unseen": ("Rare or unseen categories, read as none: {}", "{} ({:,})"),
    "skipped": ("Rows skipped for having no label: {:,}", ""),
    "not_examples": ("Rows skipped: {}", "{} ({})"),
    "unreadable": ("Files skipped: {}", "{} ({})"),
    "giveaways": ("One column alone gives the label: {}.", "{}"),
    "shared": ("Of the scored rows, {:,} are training rows too, which flatters the score.", ""),
    "never_predicted": ("The model never predicts {}; --balance weighs classes equally.", "{!r}"),
}


def lines(facts: Json) -> list[str]:
    """A sentence for each fact that holds. `facts` is a run's summary, or a source's notes."""
    said = []
    for name, (sentence, form) in SENTENCES.items():
        if name == "shared":
            said += [f"In the test set: {line}" for line in _of_the_test_set(facts)]
        value = facts.get(name)
        if not value:
            continue
        if isinstance(value, dict):
            value = listed([form.format(*item) for item in value.items()], MOST_ITEMS)
        elif isinstance(value, list):
            value = listed([form.format(item) for item in value], MOST_ITEMS)
        said.append(sentence.format(value))
        if name == "giveaways":
            columns = shlex.quote(",".join(facts[name][:MOST_ITEMS]))
            said[-1] += f" If new rows will lack it, add --drop {columns}"
    if chosen := facts.get("chosen"):
        decay = chosen["weight_decay"]
        said.append(f"Weight decay {decay:g} was chosen by cross-validation on the training rows.")
    return list(map(printable, said))


def _of_the_test_set(facts: Json) -> list[str]:
    return lines(facts["test"]) if facts.get("test") else []


def last_line(facts: Json) -> str:
    """The test accuracy, beside that of always answering the commonest class."""
    [(commonest, share)] = facts["baseline"].items()
    line = f"Always answering {commonest!r} scores {share:.4f}"
    line += ", so the model does no better." if facts["no_better"] else "."
    if "accuracy" in facts:  # format version 2 did not keep it
        low, high = facts["accuracy_interval"]
        line = (
            f"Test accuracy {facts['accuracy']:.4f} (95% interval {low:.3f} to {high:.3f}). {line}"
        )
    return printable(line)
