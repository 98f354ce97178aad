"""What the figures of training show, and the loss at each step that runs keep for them."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import FIXTURES
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import d2l_softmax as d2l
from d2l_softmax import plots
from d2l_softmax.engine import traces


def train(**options):
    return d2l.train("sample", **dict(epochs=3, save=False) | options)


def legend(figure):
    return [text.get_text().strip() for text in figure.legends[0].texts]


@pytest.mark.parametrize("command", [d2l.train, d2l.compare, d2l.sweep])
def test_a_saved_run_keeps_the_loss_of_each_step(command):
    run = d2l.load(command("sample", epochs=2, batch_size=500, validation=0.1).folder)
    by_epoch = np.reshape(run.steps.loss, (2, 9)).mean(1)
    assert by_epoch == approx([row["train_loss"] for row in run.history], rel=1e-5)
    each, mean = d2l.plot(run.folder, figure="steps", save=False).axes[0].lines
    assert list(each.get_ydata()) == run.steps.loss and len(mean.get_xdata()) == 18


@given(st.lists(st.integers(1, 7000), min_size=1, max_size=6))
def test_a_long_run_is_thinned_evenly(epoch_lengths):
    steps = traces.StepLosses(1, [], 0)
    for length in epoch_lengths:
        steps = steps.extended(steps.count + np.arange(length))
    assert steps.loss == list(range(0, sum(epoch_lengths), steps.every))
    assert min(traces.MOST_STEPS / 2, sum(epoch_lengths)) <= len(steps.loss) <= traces.MOST_STEPS


def test_the_running_mean_leaves_a_straight_line_alone_and_flattens_noise():
    line = np.linspace(9, 1, 50)
    assert plots.training.running_mean(list(line), 9)[:-4] == approx(line[:-4])
    assert plots.training.running_mean([1, -2, 1] * 9, 3)[1:-1] == approx(0)


@pytest.mark.parametrize("folder", ["v1/iris-run", "v2/orders-run", "v2/own-comparison"])
def test_an_older_run_draws_its_curves_and_says_that_it_lacks_steps(run, folder):
    path = (FIXTURES / folder).as_posix()
    assert run(f"plot {path}")[0] == run(f"plot {path} {path}")[0] == 0
    status, _, err = run(f"plot {path} --figure steps")
    assert status == 2 and "lacks the loss at each step" in err


@pytest.mark.parametrize("figure", ["curves", "steps"])
def test_the_legend_has_what_differs_and_the_title_what_is_shared(figure):
    drawn = d2l.plot(train(lr=0.1), train(lr=0.03, momentum=0.5), figure=figure, save=False)
    assert legend(drawn) == ["learning rate 0.1, momentum 0", "learning rate 0.03, momentum 0.5"]
    title = drawn.get_suptitle()
    assert "cross-entropy loss on the bundled sample" in title and "batch size 256" in title
    assert "learning rate" not in title


def test_runs_that_differ_only_in_seed_become_a_mean_with_a_band():
    seeds = [train(seed=seed) for seed in range(3)]
    drawn = d2l.plot(*seeds, train(lr=0.03), save=False)
    assert legend(drawn) == ["learning rate 0.1, mean and range of 3 seeds", "learning rate 0.03"]
    losses = np.array([[row["train_loss"] for row in run.history] for run in seeds])
    assert drawn.axes[0].lines[0].get_ydata() == approx(losses.mean(0))
    band = drawn.axes[0].collections[0].get_paths()[0].vertices[:, 1]
    assert set(band) == {*losses.min(0), *losses.max(0)}


def test_other_data_of_the_same_name_is_never_averaged():
    random = np.random.RandomState(0)
    data = [(random.randn(40, 2), np.arange(40) % 2) for _ in range(2)]
    runs = [d2l.train(rows, epochs=2, seed=k, save=False) for k, rows in enumerate(data)]
    assert legend(d2l.plot(*runs, save=False)) == ["run 1", "run 2"]


def test_equal_runs_go_by_their_folders():
    runs = [train(save=True, out=name) for name in ("monday", "tuesday")]
    assert legend(d2l.plot(*runs, save=False)) == ["monday", "tuesday"]


@pytest.mark.parametrize("figure", ["curves", "steps"])
def test_a_wild_run_flattens_no_other_unless_the_axis_is_logarithmic(figure):
    runs = train(), train(lr=10), train(lr=1e9)
    drawn = d2l.plot(*runs, figure=figure, save=False)
    assert drawn.axes[0].get_ylim()[1] < 3
    assert "off the scale" in legend(drawn)[1] and "diverged in epoch 1" in legend(drawn)[2]
    ax = d2l.plot(*runs, figure=figure, log=True, save=False).axes[0]
    assert ax.get_yscale() == "log" and ax.get_ylim()[1] > runs[1].history[0]["train_loss"]


def test_a_loss_of_a_larger_scale_is_not_taken_for_a_wild_one():
    hinge = train(loss="hinge")
    drawn = d2l.plot(train(loss="squared"), hinge, save=False)
    assert drawn.axes[0].get_ylim()[1] > hinge.history[0]["train_loss"]


def test_a_title_is_the_users_text_and_log_needs_a_loss(run, sample_run):
    drawn = d2l.plot(sample_run, figure="templates", title="From $1 to $2", save=False)
    assert drawn.get_suptitle() == r"From \$1 to \$2"
    assert run("plot --figure softmax --log")[0] == 2


@pytest.mark.parametrize("figure", ["curves", "steps"])
def test_a_users_net_plots_beside_a_run(figure):
    layers = torch.nn.Flatten(), torch.nn.Linear(784, 8), torch.nn.ReLU(), torch.nn.Linear(8, 10)
    own = d2l.compare("sample", net=torch.nn.Sequential(*layers), epochs=3, out="mlp")
    for source in own, "mlp":
        drawn = d2l.plot(train(), source, figure=figure, save=False)
        assert legend(drawn) == ["softmax regression", "your net of 6,370 parameters"]
    alone = d2l.plot("mlp")
    assert alone.path.read_bytes() == Path("mlp/curves.png").read_bytes()


def test_train_prints_its_history_as_csv(run):
    rows = list(
        csv.DictReader(io.StringIO(run("train --data sample --epochs 30 --csv --out r")[1]))
    )
    history = d2l.load("r").history
    assert [{name: float(value) for name, value in row.items()} for row in rows] == [
        approx(row, rel=1e-5) for row in history
    ]


@pytest.mark.parametrize("rates, count", [([0.01, 0.1], 2), ([k / 100 for k in range(1, 13)], 9)])
def test_a_sweep_labels_every_member_that_it_draws(rates, count):
    figure = d2l.sweep("sample", lr=rates, weight_decay=0, epochs=1, save=False).figure()
    assert len(figure.axes[1].lines) == len(set(legend(figure))) == count
    assert all("learning rate 0." in label for label in legend(figure))


def test_a_comparison_draws_the_tolerance_and_an_exact_zero():
    differences = {"loss": [0.0, 1e-7], "grad": [1e-8, None]}
    ax = plots.comparison("", {}, differences, "", {"loss": [1e-5, 1e-5]}).axes[2]
    rows = {label.get_text(): at for label, at in zip(ax.get_yticklabels(), ax.get_yticks())}
    loss, grad, tolerance = (line.get_ydata() for line in ax.lines)
    assert loss == approx([rows["0"], rows["1e-7"]], abs=0.2)
    assert grad == approx([rows["1e-8"], rows["NaN"]], abs=0.2)
    assert tolerance == approx([rows["1e-5"]] * 2)
