"""scikit-learn's LogisticRegression in float32, for --epochs iterations of L-BFGS."""

import json
import time

import numpy as np
from common import args, read
from sklearn.linear_model import LogisticRegression

(X, y), (X_test, y_test) = ((X / np.float32(255), y) for X, y in map(read, ("train", "t10k")))
start = time.perf_counter()
model = LogisticRegression(max_iter=args.epochs).fit(X, y)
seconds = time.perf_counter() - start
print(json.dumps({"history": [{"seconds": seconds, "test_acc": model.score(X_test, y_test)}]}))
