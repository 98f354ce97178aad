"""`compare` fails an error in any function of either track, and never two right tracks."""

import inspect
import re
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import torch

import concise
import d2l_softmax as d2l
import scratch
from d2l_softmax.engine.differences import WORDS

QUICK = dict(data="sample", epochs=2, save=False)
LOSSES = pytest.mark.parametrize("loss", scratch.LOSSES)
FULL = "--momentum 0.5 --weight-decay 0.1 --schedule cosine --epochs 2"
LAST, NEXT = 5, 6  # the last step of the first epoch, and the first of the second

# The function, its text before and after, the quantity that departs, the step, and options.
PLANTED = [
    ("scratch.softmax", "return E /", "return 1.01 * E /", "loss", 1),
    ("scratch.log_softmax", "return Z -", "return 1.01 * Z -", None, None),
    ("scratch.Model.__init__", "= W.detach()", "= 1.01 * W.detach()", "start", 1),
    ("scratch.Model.parameters", "[self.W,", "[1.01 * self.W,", "start", 1),
    ("scratch.Model.__call__", "return (self.W @", "return 1.01 * (self.W @", "logits", 1),
    ("scratch.Model.__call__", "+ self.b", "+ 1.01 * self.b", "logits", 2),
    ("scratch.Model.backward", "[dO.T @ X", "[1.01 * dO.T @ X", "grad", 1),
    ("scratch.Model.backward", "dO.sum(0)", "1.01 * dO.sum(0)", "grad", 1),
    ("scratch.one_hot", "None], 1)", "None], 1.01)", "grad", 1),
    ("scratch.losses.targets", "return one_hot", "return 1.01 * one_hot", "grad", 1),
    ("scratch.cross_entropy", "-p.view", "-1.01 * p.view", "loss", 1),
    ("scratch.cross_entropy_loss", "loss), P", "1.01 * loss), P", "loss", 1),
    ("scratch.cross_entropy_loss", "= -(Y", "= -1.01 * (Y", None, None),
    ("scratch.cross_entropy_loss", "P - Y", "1.01 * (P - Y)", "grad", 1),
    ("scratch.metrics.correct", "return (", "return 1.01 * (", "count", 1),
    ("scratch.average", "return total", "return 1.01 * total", "average", LAST),
    ("scratch.average", "right.to", "1.01 * right.to", "average", LAST),
    ("scratch.evaluate", "return losses", "return 1.01 * losses", "evaluation", LAST),
    ("scratch.evaluate", ", correct(O", ", 1.01 * correct(O", "evaluation", LAST),
    ("scratch.evaluate", "model(X)", "model(1.01 * X)", "evaluation", LAST),
    ("scratch.sgd", "-= lr", "-= 1.01 * lr", "update", 1),
    ("scratch.sgd", "-= lr", "-= float('nan') * lr", "update", 1),
    ("scratch.train.Trainer.__init__", "= lr", "= 1.01 * lr", "schedule", 1),
    ("scratch.train.Trainer.update", "= db", "= 1.01 * db", "update", 1),
    (
        "scratch.train.Trainer.epoch",
        "self.step",
        "lambda X, y: self.step(X, y)[::-1]",
        "average",
        LAST,
    ),
    ("scratch.Trainer.__init__", "= weight_decay", "= 1.01 * weight_decay", "update", 1),
    ("scratch.Trainer.gradients", "return loss", "return 1.01 * loss", "loss", 1),
    ("scratch.Trainer.update", "+ self.weight", "+ 1.01 * self.weight", "update", 1),
    ("scratch.Trainer.update", "= self.momentum", "= 1.01 * self.momentum", "update", 2),
    ("scratch.Trainer.step", "return loss, count", "return loss, 1.01 * count", "count", 1),
    ("scratch.Trainer.schedule", "= math.pi", "= 1.01 * math.pi", "schedule", NEXT),
    ("scratch.Trainer.epoch", "self.schedule()", "pass", "schedule", NEXT),
    (
        "scratch.Trainer.epoch",
        "return scores",
        "return scores[0] * 1.01, scores[1]",
        "average",
        LAST,
    ),
    ("scratch.more.smoothed_loss", "+ smoothing", "+ 1.01 * smoothing", "grad", 1, "smooth"),
    ("scratch.more.hinge_loss", "(margin -", "(1.01 * margin -", "loss", 1, "hinge"),
    ("scratch.more.hinge_loss", "= excess.sign", "= 1.01 * excess.sign", "grad", 1, "hinge"),
    ("scratch.more.squared_loss", "/ 2, R", "/ 2, 1.01 * R", "grad", 1, "squared"),
    ("scratch.more.l1_loss", "R.sign()", "1.01 * R.sign()", "grad", 1, "l1"),
    ("scratch.more.huber_loss", "(1), dO", "(1), 1.01 * dO", "grad", 1, "huber"),
    ("concise.Model.__init__", "(W.detach()", "(1.01 * W.detach()", "start", 1),
    ("concise.Model.forward", "return super", "return 1.01 * super", "logits", 1),
    ("concise.cross_entropy_loss", "return", "return 1.01 *", "loss", 1),
    ("concise.losses.targets", "return F", "return 1.01 * F", "loss", 1, "squared"),
    ("concise.metrics.correct", "return (", "return 1.01 * (", "count", 1),
    ("concise.average", "return total", "return 1.01 * total", "average", LAST),
    ("concise.evaluate", ", correct(O", ", 1.01 * correct(O", "evaluation", LAST),
    ("concise.train.Trainer.__init__", "lr=lr", "lr=1.01 * lr", "schedule", 1, "plain"),
    (
        "concise.train.Trainer.epoch",
        "self.step",
        "lambda X, y: self.step(X, y)[::-1]",
        "average",
        LAST,
    ),
    ("concise.Trainer.__init__", "=momentum)", "=1.01 * momentum)", "update", 2),
    ("concise.Trainer.__init__", ": weight_decay}", ": 1.01 * weight_decay}", "update", 1),
    ("concise.Trainer.gradients", "loss.backward()", "(1.01 * loss).backward()", "grad", 1),
    ("concise.Trainer.gradients", "self.optimizer.zero_grad()", "pass", "grad", 2),
    ("concise.Trainer.step", "return loss,", "return 1.01 * loss,", "loss", 1),
    ("concise.Trainer.schedule", "self.scheduler.step()", "pass", "schedule", NEXT),
    ("concise.Trainer.epoch", "self.schedule()", "pass", "schedule", NEXT),
    ("concise.more.smoothed_loss", "=smoothing", "=1.01 * smoothing", "grad", 1, "smooth"),
    ("concise.more.hinge_loss", "* C", "* C * 1.01", "loss", 1, "hinge"),
    ("concise.more.squared_loss", "/ 2", "/ 2.02", "loss", 1, "squared"),
    ("concise.more.l1_loss", "return", "return 1.01 *", "loss", 1, "l1"),
    ("concise.more.huber_loss", "return", "return 1.01 *", "loss", 1, "huber"),
]


def codes(code):
    yield code
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from codes(inner)


@pytest.fixture
def plant(monkeypatch):
    """Edit a function's text, for every caller however it was imported."""

    def edit(name, old, new):
        function = eval(name, {"scratch": scratch, "concise": concise})
        own, text = function.__code__, inspect.getsource(function)
        assert old in text
        edited = new.join(text.rsplit(old, 1))
        module = compile(Path(own.co_filename).read_text().replace(text, edited), name, "exec")
        place = own.co_name, own.co_firstlineno
        (code,) = (code for code in codes(module) if (code.co_name, code.co_firstlineno) == place)
        monkeypatch.setattr(function, "__code__", code)

    return edit


def line(loss="cross-entropy"):
    if loss == "plain":
        return "compare --data sample --batch-size 1024 --epochs 2"
    loss = "--label-smoothing 0.3" if loss == "smooth" else f"--loss {loss}"
    return f"compare --data sample --batch-size 1024 {FULL} {loss}"


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr("d2l_softmax.commands.comparison.Comparison.figures", lambda self: {})


@pytest.mark.parametrize("case", PLANTED, ids=[f"{case[0]}-{case[3]}" for case in PLANTED])
def test_a_planted_error_is_named_with_its_function_and_step(plant, run, undrawn, case):
    name, _, _, quantity, step, *options = case
    plant(*case[:3])
    status, out, _ = run(line(*options))
    function = eval(name)
    file = function.__module__.replace(".", "/")
    assert status == 1 and f"\n`{function.__qualname__}` in {file}.py " in out
    if quantity:
        assert "DISAGREE" in out
        assert f"the {WORDS[quantity]} from step {step}," in out.replace(".\n", ",")
    else:  # ordinary logits never reach it
        assert "agree at all 10 steps, but NOT at extreme logits" in out


# A student's slip: the function, its text before and after, and the code of its cause.
SLIPS = [
    ("scratch.Model.backward", "dO / len(X)", "dO", "missing-mean"),
    ("scratch.Model.backward", "len(X)", "dO.shape[1]", "wrong-divisor"),
    ("scratch.Model.backward", "dO.sum(0)", "dO.mean(0)", "double-mean"),
    ("scratch.Model.__call__", " + self.b", "", "missing-bias"),
    ("scratch.softmax", "E.sum(-1, keepdim=True)", "E.sum(0)", "wrong-axis"),
    ("scratch.softmax", "E.sum(-1, keepdim=True)", "E.sum()", "wrong-axis"),
    ("scratch.softmax", "E.sum(-1, keepdim=True)", "E.sum(-1)", "missing-keepdims"),
    ("scratch.softmax", "X.amax(-1, keepdim=True)", "X.amax(-1)", "missing-keepdims"),
    ("scratch.softmax", ".exp()", "", "missing-exp"),
    ("scratch.softmax", "E / E.sum(-1, keepdim=True)", "E", "not-normalised"),
    ("scratch.softmax", "(X - X.amax(-1, keepdim=True))", "X", "no-max-shift"),
    ("scratch.softmax", "X.amax(-1, keepdim=True)", "X.max()", "global-max"),
    ("scratch.cross_entropy", "-p.view", "p.view", "wrong-sign"),
    ("scratch.cross_entropy", ".log()", "", "missing-log"),
    ("scratch.cross_entropy", ".log()", ".log2()", "wrong-factor"),
    ("scratch.cross_entropy_loss", "P - Y", "Y - P", "wrong-sign"),
    ("scratch.cross_entropy_loss", "P - Y", "P", "missing-one-hot"),
    (
        "scratch.cross_entropy_loss",
        "cross_entropy(P,",
        "cross_entropy(softmax(P),",
        "softmax-twice",
    ),
    (
        "scratch.cross_entropy_loss",
        "torch.where(underflow, from_logits, loss)",
        "loss",
        "log-after-softmax",
    ),
    ("scratch.metrics.correct", "O.max(1)", "O.min(1)", "wrong-index"),
    ("scratch.average", "n += len(y)", "n += 1", "wrong-divisor"),
    ("scratch.sgd", "param -=", "param +=", "wrong-sign"),
    ("scratch.sgd", "lr / batch_size * ", "", "missing-lr"),
    (
        "scratch.sgd",
        "param -= lr / batch_size * param.grad",
        "_ = param - lr * param.grad",
        "no-update",
    ),
    ("concise.Trainer.gradients", "self.optimizer.zero_grad()", "pass", "grad-not-cleared"),
]


@pytest.mark.parametrize("name, old, new, code", SLIPS)
def test_a_students_slip_gets_its_cause(plant, run, undrawn, name, old, new, code):
    plant(name, old, new)
    status, out, err = run(line("plain"))
    assert status == (2 if code == "missing-keepdims" else 1)  # that one raises
    assert f"`{eval(name).__qualname__}` in " in out + err
    assert re.findall(r" ([a-z]+(?:-[a-z]+)+): ", out + err) == [code]


def test_the_explanation_gives_the_factor_and_what_it_is(plant):
    plant(*SLIPS[0][:3])
    result = d2l.compare(**QUICK)
    said = "`Model.backward` in scratch/model.py gives 256 times PyTorch's gradient"
    assert f"{said}, which is the batch size." in str(result)
    departure = result.as_dict()["departure"]
    assert (departure["function"], departure["file"]) == ("Model.backward", "scratch/model.py")


def test_check_blames_the_broken_file_of_a_track_and_no_other(plant):
    assert [d2l.check(track.__path__[0]).verdict for track in (scratch, concise)] == ["pass"] * 2
    plant(*SLIPS[0][:3])
    (row,) = d2l.check(scratch.__path__[0]).results
    assert (Path(row.file).name, row.codes) == ("model.py", ["missing-mean"])


def test_compare_says_whose_tracks_ran_and_that_extremes_agree():
    Path("scratch").mkdir()
    Path("scratch/train.py").touch()
    text = str(d2l.compare(**QUICK))
    assert f"in {Path(scratch.__path__[0]).parent}, NOT those in the current folder" in text
    assert text.endswith("The tracks agree at all 40 steps, and at extreme logits.")


@pytest.mark.parametrize("has, lacks", [(scratch, "concise"), (concise, "scratch")])
def test_a_loss_that_one_track_lacks_is_one_line(monkeypatch, run, has, lacks):
    monkeypatch.setitem(has.LOSSES, "mine", has.LOSSES["huber"])
    options = "--data sample --loss mine"
    assert run(f"train {options} --epochs 1 --track {has.__name__}")[0] == 0
    for command in "compare", "gradcheck", f"train --track {lacks}":
        status, _, err = run(f"{command} {options}")
        assert status == 2 and err.count("\n") == 1 and f"LOSSES in {lacks}/more.py" in err


def test_an_added_loss_whose_twins_differ_is_pointed_at(monkeypatch):
    monkeypatch.setitem(scratch.LOSSES, "mine", scratch.more.huber_loss)
    monkeypatch.setitem(concise.LOSSES, "mine", concise.more.squared_loss)
    text = str(d2l.compare(**QUICK, loss="mine"))
    assert "see `huber_loss` in scratch/more.py and `squared_loss` in concise/more.py" in text


def test_every_function_that_runs_has_a_planted_error(run, undrawn):
    ran, homes = set(), tuple(track.__path__[0] for track in (scratch, concise))

    def note(frame, event, _):
        if event == "call" and frame.f_code.co_filename.startswith(homes):
            ran.add(frame.f_code)

    sys.setprofile(note)
    try:
        statuses = {run(line(loss))[0] for loss in ["smooth", *scratch.LOSSES]}
    finally:
        sys.setprofile(None)
    planted = {code for case in PLANTED for code in codes(eval(case[0]).__code__)}
    assert statuses == {0}
    assert {code.co_name for code in ran - planted} == {"reset_parameters"}  # it has no body
    lesson = scratch.softmax, scratch.cross_entropy, scratch.metrics.correct, scratch.sgd
    assert {function.__code__ for function in lesson} <= ran


@pytest.mark.parametrize("options", [{}, dict(recipe="cs231n"), dict(recipe="tuned")], ids=str)
@pytest.mark.parametrize("case", [PLANTED[i] for i in (0, 4, 6, 20)], ids=lambda case: case[0])
def test_one_percent_shows_under_every_recipe(plant, options, case):
    plant(*case[:3])
    assert d2l.compare(**QUICK, **options).first_failures[case[3]] == 1


def many_classes(sample, C):
    return sample.train.X, sample.train.y * (C // 10) + np.arange(5000) % (C // 10)


@LOSSES
@pytest.mark.parametrize("C", [200, 1000])
def test_right_tracks_agree_with_many_classes(sample, loss, C):
    assert d2l.compare(
        many_classes(sample, C), loss=loss, batch_size=256, epochs=1, save=False
    ).agree


def test_one_percent_shows_with_many_classes(sample, plant):
    plant(*PLANTED[6][:3])
    result = d2l.compare(many_classes(sample, 1000), loss="hinge", epochs=1, save=False)
    assert result.first_failures["grad"] == 1


@LOSSES
def test_each_loss_learns_and_agrees_with_its_defaults(loss, device):
    result = d2l.compare(**QUICK, loss=loss, device=device)
    first, last = result.runs["scratch"].history
    assert result.agree and last["train_loss"] < first["train_loss"]


@LOSSES
def test_agreement_in_float64_with_every_extra(loss, device):
    options = dict(loss=loss, device=device, dtype="float64", recipe="tuned", reg=0.01)
    result = d2l.compare(**QUICK, **options)
    assert result.agree
    assert max(result.max_loss_diff, result.max_grad_diff, result.max_update_diff) < 1e-12


@LOSSES
def test_right_tracks_never_disagree_at_a_large_rate(loss):
    """These rates are about the largest at which each loss still finishes its epochs."""
    lr = {"cross-entropy": 0.7, "hinge": 0.7, "squared": 0.015}.get(loss, 0.1)
    result = d2l.compare(**QUICK, loss=loss, lr=lr)
    assert result.agree and len(result.differences["loss"]) >= 20


@pytest.mark.parametrize(
    "options",
    [dict(lr=10), dict(recipe="cs231n"), dict(label_smoothing=0.1), dict(batch_size=5000)],
    ids=str,
)
def test_agreement_at_other_settings(options):
    assert d2l.compare(**QUICK, **options).agree


def test_a_row_on_a_kink_is_no_disagreement(monkeypatch):
    def other_side(O, y):  # |r| has every slope from -1 to 1 at r = 0
        loss, slope = scratch.more.l1_loss(O, y)
        return loss, slope.masked_fill(slope == 0, 1)

    monkeypatch.setitem(scratch.LOSSES, "l1", other_side)
    pair = np.array([[0.0], [1], [-1], [0], [2], [-2]]), [0, 1, 0, 1, 1, 0]
    result = d2l.compare(pair, test_data=pair, loss="l1", epochs=1, save=False)
    assert result.agree and result.kinks == 1


def test_a_right_hinge_that_rounds_otherwise_agrees(sample, plant):
    plant("scratch.more.hinge_loss", "margin - o_y + O", "O - o_y + margin")
    assert d2l.compare(many_classes(sample, 200), loss="hinge", epochs=2, save=False).agree


def test_compare_computes_in_full_precision_and_restores_the_setting():
    plain, matmul, seen = d2l.compare(**QUICK, device="cpu"), torch.backends.mkldnn.matmul, []
    matmul.fp32_precision = "bf16"
    try:
        result = d2l.compare(
            **QUICK, device="cpu", progress=lambda *_: seen.append(matmul.fp32_precision)
        )
        assert matmul.fp32_precision == "bf16"
    finally:
        matmul.fp32_precision = "none"
    assert seen == ["ieee"] * 2
    assert torch.equal(result.runs["scratch"].weight, plain.runs["scratch"].weight)


def test_the_tables_header_names_each_score_over_both_tracks():
    lines = str(d2l.compare(**QUICK)).splitlines()
    assert lines[2].split() == ["train", "loss", "train", "acc", "test", "loss", "test", "acc"]
    assert lines[3].split() == ["epoch", *["scratch", "concise"] * 4]
