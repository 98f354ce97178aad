"""The default weight decay, and scores that say how far they can be trusted."""

import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import d2l_softmax as d2l


def blobs(rows, features, classes, signal, seed=0):
    random = np.random.RandomState(seed)
    y = np.arange(rows) % classes
    return signal * random.randn(classes, features)[y] + random.randn(rows, features), y


@pytest.mark.parametrize(
    "rows, features, classes, signal", [(1500, 512, 10, 0.09), (90, 2000, 3, 0.1), (600, 7, 4, 0.6)]
)
def test_the_chosen_decay_is_about_the_best_one(rows, features, classes, signal):
    X, y = blobs(rows + 2000, features, classes, signal)
    train, test = (X[:rows], y[:rows]), (X[rows:], y[rows:])
    run = d2l.train(train, test_data=test, save=False)
    models = [LogisticRegression(alpha=alpha).fit(*train) for alpha in (1, 10, 100, 1000)]
    best = min(metrics.log_loss(test[1], model.predict_proba(test[0])) for model in models)
    assert run.history[-1]["test_loss"] < 1.08 * best + 0.05
    assert f"Weight decay {run.config['weight_decay']:g} was chosen" in str(run)


def test_the_choice_sees_no_test_row_and_yields_to_the_user(device):
    X, y = blobs(300, 40, 3, 0.2)
    options = dict(device=device, epochs=1, save=False)
    runs = [d2l.train((X, y), test_data=(k * X[:50], y[:50]), **options) for k in (1, -1)]
    assert runs[0].config == runs[1].config and runs[0].config["weight_decay"] > 0.01
    given = d2l.train((X, y), weight_decay=0, **options)
    assert given.config["weight_decay"] == 0 and "was chosen" not in str(given)


@pytest.mark.parametrize(
    "options", [{}, {"lr": 3}, {"loss": "hinge"}, {"loss": "squared"}], ids=str
)
def test_a_strong_chosen_decay_does_not_diverge(options):
    run = d2l.train(blobs(100, 30, 2, 0), epochs=20, save=False, **options)
    assert run.ok and run.config["weight_decay"] >= 0.005


def test_named_sets_and_pictures_keep_the_books_recipe(sample):
    for data in "sample", (sample.test.X, sample.test.y):
        assert d2l.train(data, epochs=1, save=False).config["weight_decay"] == 0


def test_a_sweeps_default_grid_lies_around_the_chosen_decay():
    data = blobs(400, 300, 5, 0.1)
    chosen = d2l.train(data, validation=0.1, epochs=1, save=False).config["weight_decay"]
    result = d2l.sweep(data, epochs=2, save=False)
    decays = sorted({member["weight_decay"] for member in result.results})
    assert decays == approx([0.1 * chosen, 0.3 * chosen, chosen, 3 * chosen])


def test_seeds_are_averaged_though_each_chooses_its_own_decay():
    runs = [d2l.train(blobs(120, 9, 2, 0.3), seed=seed, save=False) for seed in range(3)]
    assert len({run.config["weight_decay"] for run in runs}) > 1
    [legend] = d2l.plot(*runs, save=False).legends
    assert [text.get_text().strip() for text in legend.get_texts()] == ["mean and range of 3 seeds"]


def test_a_run_ends_with_its_accuracy_an_interval_and_the_commonest_class(iris):
    run = d2l.train(iris, save=False)
    accuracy = run.history[-1]["test_acc"]
    low, high = stats.binomtest(round(30 * accuracy), 30).proportion_ci(method="wilson")
    assert str(run).splitlines()[-1] == (
        f"Test accuracy {accuracy:.4f} (95% interval {low:.3f} to {high:.3f}). "
        "Always answering 'setosa' scores 0.3333."
    )


def test_log_loss_and_calibration(run):
    X, y = blobs(6000, 200, 4, 0.1)
    np.savez("t.npz", x_train=X[:300], y_train=y[:300], x_test=X[300:], y_test=y[300:])
    errors = []
    for options in "", "--weight-decay 0":
        run(f"train --data t.npz --out run {options}")
        scored = json.loads(run("evaluate run --json")[1])
        P = d2l.predict("run", X[300:], save=False).probabilities
        assert scored["log_loss"] == approx(-np.log(P[np.arange(len(P)), y[300:]]).mean(), rel=1e-4)
        assert scored["accuracy_interval"][0] < scored["accuracy"] < scored["accuracy_interval"][1]
        assert scored["calibration_error"] >= abs(P.max(1).mean() - scored["accuracy"]) - 1e-6
        errors.append(scored["calibration_error"])
    assert errors[0] < 0.15 and errors[1] > 0.35
    assert run("plot run --figure calibration --out c.png")[0] == 0 and Path("c.png").exists()


def test_only_probabilities_are_calibrated(iris):
    run = d2l.train(iris, loss="hinge", epochs=2, save=False)
    scored = d2l.evaluate(run, save=False).as_dict()
    assert scored["log_loss"] is None and scored["calibration_error"] is None
    with pytest.raises(d2l.InputError, match="no probabilities"):
        d2l.plot(run, figure="calibration")


@pytest.mark.parametrize("columns, values", [(2, 3), (5, 4), (2, 250), (12, 2)])
@pytest.mark.parametrize("seed", range(3))
def test_rows_that_are_equal_by_chance_are_no_leak(columns, values, seed):
    X = np.random.RandomState(seed).randint(values, size=(1500, columns))
    y = X.sum(1) % 2
    run = d2l.train((X[:1000], y[:1000]), epochs=1, weight_decay=0, out="run")
    assert "training rows too" not in str(run)
    assert d2l.evaluate("run", (X[1000:], y[1000:]), save=False).shared_rows == 0


@pytest.mark.parametrize("columns, values", [(8, 5), (3, 1000)])
def test_copied_rows_are_a_leak(columns, values):
    X = np.random.RandomState(0).randint(values, size=(400, columns)).repeat(2, 0)
    assert d2l.train((X, X[:, 0] % 2), epochs=1, save=False).summary["shared"] > 100


def test_the_training_file_is_a_leak_however_few_its_columns():
    np.savez("t.npz", x=np.arange(200)[:, None] % 3, y=np.arange(200) % 2)
    assert d2l.evaluate(d2l.train("t.npz", save=False), "t.npz", save=False).shared_rows == 200


def test_two_classes_get_one_column_of_weights():
    X, y = blobs(200, 3, 2, 1)
    run = d2l.train((X, np.array(["no", "yes"])[y]), epochs=3, save=False)
    [table] = [b for b in d2l.evaluate(run, save=False).blocks()[2:] if "feature" in str(b)]
    assert table.header == ["feature", "yes vs no"]
    log_odds = (run.weight[1] - run.weight[0]).tolist()
    assert dict(table.rows) == approx(dict(zip(run.schema.features(), log_odds)))
    bars = d2l.plot(run, figure="templates", save=False).axes[0].patches
    assert sorted(bar.get_width() for bar in bars) == approx(sorted(log_odds))
