"""Sort the passes of one statement into the epochs of each model, and judge each model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import torch

from ..findings import Result
from . import learning
from .inference import Findings, Setup, infer
from .passes import Pass
from .steps import WEIGHT, Step

MOST_MODELS = 8  # judged in one statement
WHOLE_BATCH_STEPS = 8  # so many steps on all the rows are judged as one epoch
# Augmenting only the training images changes their mean and spread by less than these factors.
OTHER_MEAN, OTHER_SPREAD = 0.75, 2
FEWEST_ROWS = 100
JUMP = 5  # times the step before: such a change starts another model


def meant_to_train(passes: Sequence[Pass], raised: bool, says_it_trains: bool) -> list[Pass]:
    """`raised` says that the statement ended in an error, which may have cut its last pass off."""
    if raised and not passes[-1].finished:
        passes = passes[:-1]
    epochs = [served for served in passes if served.trained]
    if epochs and not epochs[0].origin.served and sum(len(e.steps) for e in epochs) < 3:
        return []  # a step or two, as a demonstration
    if whole := [served for served in epochs if served.taken > 1 or served.batches == 1]:
        return whole
    if len(epochs) == 1 and not any("train" in code.co_name for code in epochs[0].callers.code):
        return []  # one step, as a demonstration
    if epochs:
        return epochs
    repeated = [served for served in passes if served.finished and not served.origin.held_out]
    is_idle = says_it_trains and len(repeated) > 1 and repeated[0].origin.served
    return repeated[:1] if is_idle else []


def judge(
    passes: Sequence[Pass], result: Result, main: str, known: learning.Data | None
) -> list[Setup]:
    """Add the findings of some passes that were meant to train, and give each model's setup."""
    at_the_loop = Findings(result, passes[0], main)
    if passes[0].taken == 1 < passes[0].batches:
        words = "each epoch ends after one batch: is a return indented too far?"
        at_the_loop.add("one-batch", words, [])
    if any(served.origin.held_out and served.moved for served in passes):
        at_the_loop.add("wrong-batch", "it trains on the test set", [])

    setups = []
    for epochs in list(_models(passes))[:MOST_MODELS]:
        findings = Findings(result, epochs[0], main)
        setups.append(infer(epochs[0], findings))
        if result.verdict != "fail":  # a named mistake says more than the general test can
            learning.judge(epochs, setups[-1], findings, known)
        for words in setups[-1].conventions():
            result.note(words)
    return setups


def judge_test_inputs(passes: Sequence[Pass], result: Result, main: str) -> None:
    """A model must be evaluated on inputs that are scaled as those it was trained on."""
    scale_by_model: dict[int, tuple[float, float]] = {}
    for served in passes:
        scale = _mean_and_spread(served)
        if scale and served.trained:
            scale_by_model[id(served.model)] = scale
        elif scale and id(served.model) in scale_by_model:
            (mean, spread), (usual_mean, usual_spread) = scale, scale_by_model[id(served.model)]
            is_shifted = abs(mean - usual_mean) > OTHER_MEAN * usual_spread
            if is_shifted or not 1 / OTHER_SPREAD < spread / usual_spread < OTHER_SPREAD:
                words = (
                    f"it is evaluated on inputs of mean {mean:.2g} and spread {spread:.2g}, but "
                    f"was trained on {usual_mean:.2g} and {usual_spread:.2g}: scale both alike"
                )
                Findings(result, served, main).add("wrong-batch", words, [])
                return


def _mean_and_spread(served: Pass) -> tuple[float, float] | None:
    inputs = [
        step.inputs.detach().flatten() for step in served.steps[:8] if step.inputs is not None
    ]
    if not inputs or sum(len(step.y) for step in served.steps[:8]) < FEWEST_ROWS:
        return None
    values = torch.cat(inputs)[:1_000_000].double()
    return (float(values.mean()), float(values.std())) if values.std() > 0 else None


def _models(passes: Sequence[Pass]) -> Iterator[list[Pass]]:
    by_loop: dict[object, list[Pass]] = {}
    for served in passes:
        shapes = tuple(param.before.shape for param in served.steps[0].parameters)
        by_loop.setdefault((served.loop, shapes), []).append(served)
    for epochs in by_loop.values():
        if epochs[0].batches == 1:
            yield _whole_batch_epochs(epochs)
        else:
            yield from _split_at_restarts(epochs)


def _split_at_restarts(epochs: list[Pass]) -> Iterator[list[Pass]]:
    """A loop may train several models. One that starts the same training each epoch is one."""
    restarts = [learning.is_restart(*pair) for pair in pairwise(epochs)]
    if all(restarts) and len({_settings(served.steps[0]) for served in epochs}) == 1:
        yield epochs
        return
    model = epochs[:1]
    for served, is_new in zip(epochs[1:], restarts):
        if is_new:
            yield model
            model = []
        model.append(served)
    yield model


def _settings(step: Step) -> object:
    """What a search through the hyperparameters would vary."""
    if call := step.optimizer_call:
        groups = [{k: v for k, v in group.items() if k != "params"} for group in call.groups]
        return len(step.y), type(call.optimizer), repr(groups)
    return len(step.y), f"{learning.step_length(step):.2g}"


def _whole_batch_epochs(passes: list[Pass]) -> list[Pass]:
    """The first model's steps, several to an epoch."""
    steps = [step for served in passes for step in served.steps]
    for step, later in pairwise(steps):
        step.link(later)
    sizes = [_change(step) for step in steps]
    for k in range(2, len(steps)):
        if sizes[k] > JUMP * max(sizes[k - 2 : k]) > 0:
            steps = steps[:k]
            break
    starts = range(0, len(steps), WHOLE_BATCH_STEPS)
    return [replace(passes[0], steps=steps[k : k + WHOLE_BATCH_STEPS]) for k in starts]


def _change(step: Step) -> float:
    weight = step.parameter(WEIGHT)
    return float(weight.change.norm()) if weight and weight.change is not None else 0.0
