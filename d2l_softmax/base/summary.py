"""What a result must say of the user's data, so that its scores do not mislead."""

import shlex

from .errors import listed, printable
from .report import Json

# A fact's sentence, and the form of each item if the fact is a list or a mapping.
SENTENCES = {
    "label": ("Label: {}", ""),
    "classes": ("Classes, with their rows: {}", "{} ({:,})"),
    "lone": ("Only one row has the class {}: is it a typo?", "{!r}"),
    "merged": ("Spellings merged: {}", "{!r} as {!r}"),
    "dropped": ("Dropped: {}", "{} ({})"),
    "encoded": ("One-hot encoded, with their categories: {}", "{} ({})"),
    "filled": ("Gaps filled: {}", "{} ({:,})"),
    "unseen": ("Rare or unseen categories, read as none: {}", "{} ({:,})"),
    "skipped": ("Rows skipped for having no label: {:,}", ""),
    "giveaways": ("One column alone gives the label: {}.", "{}"),
    "shared": ("Of the scored rows, {:,} are training rows too, which flatters the score.", ""),
    "baseline": ("Always answering {}.", "{!r} scores {:.4f}"),
    "no_better": ("The model does no better than that.", ""),
    "never_predicted": ("The model never predicts {}; --balance weighs classes equally.", "{!r}"),
}


def lines(facts: Json) -> list[str]:
    """A sentence for each fact that holds. `facts` is a run's summary, or a source's notes."""
    said = []
    for name, (sentence, form) in SENTENCES.items():
        if name == "shared":
            said += [
                f"In the test set: {line}"
                for line in facts.get("test") and lines(facts["test"]) or []
            ]
        if not (value := facts.get(name)):
            continue
        items = value.items() if isinstance(value, dict) else zip(value) if form else []
        said.append(sentence.format(listed([form.format(*i) for i in items], 12) or value))
        if name == "giveaways":
            said[-1] += f" If new rows will lack it, add --drop {shlex.quote(','.join(value[:12]))}"
    return list(map(printable, said))
