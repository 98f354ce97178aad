"""Diagnose the book's sgd."""

from typing import Any

import numpy as np

from ..findings import Result, Stop
from . import formulas
from .book import report
from .calling import Subject, first_that_works, is_empty, parameters, subjects, to_array
from .fitting import example


class WithGrad(np.ndarray):
    """An array with a `.grad`, as the book's parameters have."""

    grad: np.ndarray


def sgd(function: Any, result: Result) -> Subject:
    if is_empty(function):
        raise Stop("todo", "it is not written yet")
    names = parameters(function)
    separate = len(names) > 1 and names[1].startswith("grad")
    divides = len(names) - separate != 2
    result.conventions += ["gradients as an argument"] * separate + [
        "no batch size: the gradient is a mean"
    ] * (not divides)
    start, grads = (
        [np.array([[1.0, 2, 3], [4, 5, 6]]), np.array([0.5, -1])],
        [np.array([[2.0, -4, 6], [1, 0, -3]]), np.array([8.0, 3])],
    )
    inputs: list[dict[str, Any]] = [
        {"params": flat(start), "grads": flat(grads), "lr": lr, "batch_size": N}
        for lr, N in ((0.5, 4), (0.3, 7))
    ]

    def attempt(subject: Subject) -> tuple[list[np.ndarray], list[bool]]:
        updated, cleared = [], []
        for given in inputs:
            params = [subject.convert(value) for value in start]
            params = [
                p.view(WithGrad) if subject.library == "NumPy" else p.requires_grad_()
                for p in params
            ]
            for param, grad in zip(params, grads):
                param.grad = subject.convert(grad)
            arguments = [
                params,
                *[[param.grad for param in params]] * separate,
                given["lr"],
                *[given["batch_size"]] * divides,
            ]
            returned = subject.run(*arguments)
            updated.append(
                flat(returned if separate and isinstance(returned, list | tuple) else params)
            )
            cleared += [p.grad is None or not to_array(p.grad).any() for p in params]
        return updated, cleared

    # `.grad` is torch's, so torch goes first unless the gradients are passed in.
    order = sorted(
        subjects(function), key=lambda subject: not separate and subject.library == "NumPy"
    )
    subject, (updated, cleared) = first_that_works(order, attempt)
    got = [values - flat(start) for values in updated]
    steps = [
        -given["lr"] * flat(grads) / (given["batch_size"] if divides else 1) for given in inputs
    ]
    if not any(map(np.any, got)):
        message = "the parameters do not change: update in place (-=), then clear the gradient"
        result.add("no-update", message, example(inputs, steps, got) | {"of": "the change"})
    else:
        tables = [
            formulas.updates(-step / given["lr"], given["lr"], start[0].size)
            for step, given in zip(steps, inputs)
        ]
        table = formulas.across(tables)
        report(
            result,
            inputs,
            got,
            table,
            [(given["batch_size"],) * 3 for given in inputs],
            "the change in the parameters",
        )
    if any(cleared) and not all(cleared):
        result.add("grad-partly-cleared", "only some gradients are cleared: do it inside the loop")
    elif not (any(cleared) or separate or subject.library == "NumPy"):
        message = "the gradients are not cleared: unless your loop does it, backward() adds to them"
        result.add("grad-not-cleared", message)
    return subject


def flat(arrays: Any) -> np.ndarray:
    return np.concatenate([to_array(array).ravel() for array in arrays])
