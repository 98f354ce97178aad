"""Steps that are replayed as CUDA graphs must equal the eager ones."""

import contextlib
import functools
import itertools
import shutil
from pathlib import Path

import graph_stand_in
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import scores
from hypothesis import given, settings
from hypothesis import strategies as st

import d2l_softmax as d2l
from d2l_softmax import tracks
from d2l_softmax.engine import edits, graphs
from d2l_softmax.engine.branches import Branches
from d2l_softmax.engine.learners import Scratch
from d2l_softmax.tracks import scratch

QUICK = dict(data="sample", epochs=2, save=False)
COMMANDS = {
    "scratch": (d2l.train, {}),
    "concise": (d2l.train, dict(track="concise")),
    "sweep": (d2l.sweep, dict(lr=[0.01, 0.1], weight_decay=[0, 0.1])),
}
OPERATIONS = [
    lambda A, B: A - B,
    lambda A, B: A @ B,
    lambda A, B: A.T,
    lambda A, B: A.mul_(0.5),
    lambda A, B: A.copy_(B.cos()),
    lambda A, B: A[0].add_(B.sum()).repeat(2, 1),  # changes A through a view
    lambda A, B: A.T.reshape(4).view(2, 2),  # a view or a copy, by A's layout
    lambda A, B: A.double().float(),
]


@pytest.fixture
def graph_device():
    """CUDA where there is one, and otherwise the CPU with the stand-in."""
    if torch.cuda.is_available():
        yield "cuda"
    else:
        with graph_stand_in.installed():
            yield "cpu"


def trained(name, **options):
    command, own = COMMANDS[name]
    result = command(
        "sample", epochs=3, recipe="tuned", save=False, **dict(batch_size=150) | own | options
    )
    return getattr(result, "run", result)


def assert_same_training(replayed, eager):
    assert replayed.config["compile"] and not eager.config["compile"]
    torch.testing.assert_close(replayed.weight, eager.weight, atol=1e-5, rtol=0)
    assert replayed.steps.loss == pytest.approx(eager.steps.loss, rel=1e-4)
    for ours, theirs in zip(replayed.history, eager.history, strict=True):
        for name in "train_loss", "train_acc":
            assert ours[name] == pytest.approx(theirs[name], rel=1e-4)


@pytest.mark.parametrize("schedule", ["constant", "cosine"])
@pytest.mark.parametrize("name", ["scratch", "concise", "sweep"])
def test_a_replayed_step_equals_the_eager_one(graph_device, name, schedule):
    replayed = trained(name, device=graph_device, schedule=schedule)
    eager = trained(name, device=graph_device, schedule=schedule, compile=False)
    assert eager.config["momentum"]
    assert_same_training(replayed, eager)
    if graph_device == "cpu":  # one graph for the full blocks and one for the last, at any rate
        full = 3 if name == "sweep" else 4
        assert [graph.replays for graph in graph_stand_in.Recording.made] == [3 * full - 1, 2]


@pytest.mark.parametrize("track", ["scratch", "concise"])
@pytest.mark.parametrize(
    "options",
    [{"loss": loss} for loss in scratch.LOSSES if loss != "cross-entropy"]
    + [{"label_smoothing": 0.1, "balance": True, "dtype": "float64"}],
    ids=lambda options: options.get("loss", "smoothed"),
)
def test_every_loss_can_be_replayed(graph_device, track, options):
    options = QUICK | options | dict(track=track, device=graph_device)
    assert_same_training(d2l.train(**options), d2l.train(**options, compile=False))


def test_a_table_with_categories_can_be_replayed(graph_device):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"size": random.normal(size=400), "town": random.choice([*"abcde"], 400)})
    table["label"] = np.where((table["size"] > 0) & (table["town"] != "a"), "yes", "no")
    options = dict(device=graph_device, epochs=3, batch_size=16, save=False)
    assert_same_training(d2l.train(table, **options), d2l.train(table, **options, compile=False))


def test_a_step_too_large_for_a_graph_runs_eagerly(graph_device, monkeypatch):
    monkeypatch.setattr(graphs, "MOST_VALUES", 1000)
    monkeypatch.delattr(graphs, "Graph")
    eager = trained("scratch", device=graph_device, compile=False)
    assert_same_training(trained("scratch", device=graph_device), eager)


@pytest.mark.parametrize("fault", ["a stale rate", "stale rows"])
def test_the_stand_in_shows_a_wrong_capture(graph_device, monkeypatch, fault):
    if fault == "a stale rate":
        monkeypatch.setattr(Scratch, "rate_from", lambda *_: contextlib.nullcontext())
    else:
        replay = graphs.Graph.replay
        monkeypatch.setattr(graphs.Graph, "replay", lambda g, _, rate: replay(g, g.rows, rate))
    eager, replayed = (trained("scratch", device=graph_device, compile=c) for c in (False, True))
    assert (replayed.weight - eager.weight).abs().max() > 1e-3


@pytest.mark.parametrize("name", ["scratch", "concise", "sweep"])
def test_the_scores_do_not_hold_up_the_next_step(name):
    with graph_stand_in.installed():
        trained(name, device="cpu")
    graph = graph_stand_in.Recording.made[0]
    assert graph.longest_chain() < 0.6 * len(graph.operations)


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.sampled_from(OPERATIONS), *[st.integers(0, 2)] * 3), max_size=25),
    st.integers(1, 4),
)
def test_branches_give_what_one_stream_gives(program, branch_count):
    def run(values):
        for operation, target, a, b in program:
            values[target] = operation(values[a], values[b])
        return values

    start = torch.arange(12.0).reshape(3, 2, 2).sin()
    expected = run([matrix.clone() for matrix in start])
    values = [matrix.clone() for matrix in start]
    with graph_stand_in.installed(), torch.inference_mode():
        graph, streams = torch.cuda.CUDAGraph(), [torch.cuda.Stream() for _ in range(branch_count)]
        with torch.cuda.graph(graph, stream=torch.cuda.Stream()), Branches(streams, start.device):
            run(values)
        for operation, _, _, result in graph.operations:
            if not operation._schema.is_mutable:
                result.fill_(torch.nan)  # so that a read before the write shows
        graph.replay()
    torch.testing.assert_close(values, expected, equal_nan=True)


@pytest.mark.parametrize("read", [float, bool, lambda x: x.add(x, alpha=x)])
def test_a_step_that_reads_a_tensor_is_refused_and_spoils_nothing(graph_device, monkeypatch, read):
    def loss(O, y):
        read(O.sum())
        return scratch.cross_entropy_loss(O, y)

    options = QUICK | dict(device=graph_device)
    with monkeypatch.context() as patch:
        patch.setitem(scratch.LOSSES, "reading", loss)
        assert d2l.train(**options, loss="reading").ok  # an added loss is not replayed by default
        with pytest.raises(d2l.InputError, match="use --no-compile"):
            d2l.train(**options, loss="reading", compile=True)
    assert_same_training(d2l.train(**options), d2l.train(**options, compile=False))


def test_ctrl_c_during_a_capture_spoils_nothing(graph_device, monkeypatch):
    choose, calls = Branches.choose_stream, itertools.count()

    def interrupted(self, needs):
        if next(calls) == 50:
            raise KeyboardInterrupt
        return choose(self, needs)

    monkeypatch.setattr(Branches, "choose_stream", interrupted)
    options = QUICK | dict(device=graph_device, batch_size=50, track="concise")
    with pytest.raises(KeyboardInterrupt):
        d2l.train(**options)
    assert_same_training(d2l.train(**options), d2l.train(**options, compile=False))


def test_the_tracks_are_those_that_were_proven():
    advice = "an edited track is not replayed by default: see docs/contributing.md"
    assert edits.fingerprint() == edits.PROVEN_TRACKS, advice


def test_an_edited_track_is_replayed_only_on_request(graph_device, monkeypatch, tmp_path):
    for name in tracks.TRACKS:
        shutil.copytree(tracks.FOLDER / name, tmp_path / name)
    monkeypatch.setattr(tracks, "FOLDER", tmp_path)
    options = QUICK | dict(device=graph_device)
    assert d2l.train(**options).config["compile"]
    edited = tmp_path / "scratch/train.py"
    edited.write_text(edited.read_text().replace("lr / batch_size", "lr"))
    assert not d2l.train(**options).config["compile"]
    assert d2l.train(**options, compile=True).config["compile"]


@pytest.mark.parametrize(
    "target", ["scratch.train.sgd", "scratch.Model.backward", "concise.Trainer.schedule", "loss"]
)
def test_a_track_that_is_patched_in_a_notebook_counts_as_edited(monkeypatch, target):
    assert edits.tracks_are_proven()
    if target == "loss":
        monkeypatch.setitem(scratch.LOSSES, "hinge", functools.partial(scratch.LOSSES["hinge"]))
    else:
        monkeypatch.setattr(target, functools.wraps(scratch.sgd)(lambda *_: None))
    assert not edits.tracks_are_proven()


def test_a_learners_own_scratch_file_is_no_edit_of_the_track(python):
    Path("scratch.py").write_text("def sgd(): ...")
    program = "import scratch, d2l_softmax.engine.edits as edits; print(edits.tracks_are_proven())"
    assert python("-c", program).stdout == "True\n"


def test_compare_is_never_replayed(graph_device):
    result = d2l.compare(**QUICK, device=graph_device)
    assert result.ok and not result.runs["scratch"].config["compile"]


def test_compile_on_a_cpu_says_so_and_runs_eagerly(caplog):
    assert scores(d2l.train(**QUICK, compile=True, device="cpu")) == scores(
        d2l.train(**QUICK, device="cpu")
    )
    assert "run eagerly" in caplog.text
