"""JAX: an epoch is one jitted scan, and a sweep is its vmap. Epoch times leave out compilation."""

import json
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from common import args, read, report

(X, y), (X_test, y_test) = (
    (jnp.asarray(X / np.float32(255)), jnp.asarray(y)) for X, y in map(read, ("train", "t10k"))
)
rows, random = 54000 if args.grid else 60000, np.random.default_rng(0)


def objective(params: Any, X: Any, y: Any) -> Any:
    logits = X @ params[0].T + params[1]
    losses = -jnp.take_along_axis(jax.nn.log_softmax(logits), y[:, None], 1)
    return losses.mean(), jnp.stack([losses.sum(), (logits.argmax(1) == y).sum()])


def epoch(params: Any, settings: Any, X: Any, y: Any, order: Any) -> Any:
    def step(params: Any, batch: Any) -> Any:
        (dW, db), sums = jax.grad(objective, has_aux=True)(params, X[batch], y[batch])
        (W, b), (lr, weight_decay) = params, settings
        return (W - lr * (dW + weight_decay * W), b - lr * db), sums

    whole = rows // 256 * 256
    params, sums = jax.lax.scan(step, params, order[:whole].reshape(-1, 256))
    params, last = step(params, order[whole:])
    return params, (sums.sum(0) + last) / rows


settings = jnp.asarray(args.grid or [0.1, 0], jnp.float32)
stack = settings.shape[:-1]
W = np.broadcast_to(random.normal(0, 0.01, (10, 784)), (*stack, 10, 784))
params = jnp.asarray(W, jnp.float32), jnp.zeros((*stack, 10))
function = jax.vmap(epoch, (0, 0, None, None, None)) if args.grid else epoch
start = time.perf_counter()
compiled = jax.jit(function).lower(params, settings, X, y, np.arange(rows)).compile()
compile_seconds = time.perf_counter() - start
history, test = [], jax.jit(objective)
for _ in range(args.epochs):
    start = time.perf_counter()
    params, scores = compiled(params, settings, X, y, random.permutation(rows))
    scores, seconds = np.asarray(scores).T.tolist(), time.perf_counter() - start
    accuracy = 0 if args.grid else float(test(params, X_test, y_test)[1][1]) / 10000
    history.append((*scores, accuracy, seconds))
if args.grid:
    results = [{"train_loss": loss} for loss in history[-1][0]]
    seconds = sum(row[3] for row in history)
    times = {"seconds": seconds, "compile_seconds": compile_seconds}
    print(json.dumps({"results": results, "platform": jax.default_backend()} | times))
else:
    report(history)
