"""Saving where a folder is read-only or missing, or a file is in use."""

import os
import sys
from pathlib import Path

import pytest

import d2l_softmax as d2l


def train(epochs, out="out"):
    return d2l.train("sample", epochs=epochs, out=out)


def test_a_folder_that_cannot_be_written_is_refused_at_the_first_try(monkeypatch):
    tries = []

    def refuse(path, *_, **__):
        tries.append(path)
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(os, "mkdir", refuse)
    monkeypatch.setattr(Path, "mkdir", refuse)
    with pytest.raises(d2l.InputError, match="cannot save in out: Access is denied"):
        train(1)
    assert len(tries) == 1


def test_a_missing_drive_is_one_line(monkeypatch):
    if sys.platform != "win32":  # where every path begins with a folder that is there
        monkeypatch.setattr(os.path, "exists", lambda path: False)
    with pytest.raises(d2l.InputError, match="cannot save in Q:"):
        train(1, out="Q:/runs/first")


@pytest.mark.parametrize("name", ["metrics.json", "model.pt", "curves.png"])
def test_both_runs_stay_whole_while_a_file_is_open(monkeypatch, name):
    train(1)
    train(2)
    replace = os.replace

    def as_on_windows(source, target):
        if Path(source) == Path("out", name):
            raise PermissionError(13, "in use", str(source))
        replace(source, target)

    with open(Path("out", name), "rb"), monkeypatch.context() as patch:
        if sys.platform != "win32":
            patch.setattr(os, "replace", as_on_windows)
        newest = train(3)
    [earlier] = Path("out").glob("earlier-*")
    places = earlier, "out/model.pt", newest.folder, "out"
    assert [len(d2l.load(place).history) for place in places] == [1, 2, 3, 3]
    assert Path("out/curves.png").exists() and (newest.folder / "curves.png").exists()
    train(4)
    assert len(d2l.load("out").history) == 4
