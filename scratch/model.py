"""From features to logits to probabilities."""

from torch import Tensor


def softmax(X: Tensor) -> Tensor:
    """exp(x) / sum(exp(x)) for each row. Subtracting the row's maximum prevents overflow."""
    E = (X - X.amax(-1, keepdim=True)).exp()
    return E / E.sum(-1, keepdim=True)


def log_softmax(X: Tensor) -> Tensor:
    """x - log(sum(exp(x))) for each row, which stays finite where softmax rounds to 0."""
    Z = X - X.amax(-1, keepdim=True)
    return Z - Z.exp().sum(-1, keepdim=True).log()


class Model:
    """O = X W^T + b, starting from copies of W (C, D) and b (C,)."""

    def __init__(self, W: Tensor, b: Tensor) -> None:
        self.W = W.detach().clone()
        self.b = b.detach().clone()

    def parameters(self) -> list[Tensor]:
        return [self.W, self.b]

    def __call__(self, X: Tensor) -> Tensor:
        """Logits O (N, C). Images are flattened to (N, D)."""
        X = X.flatten(1).to(self.W)
        return (self.W @ X.T).T + self.b  # X @ W.T, in the faster order

    def backward(self, X: Tensor, dO: Tensor) -> list[Tensor]:
        """The chain rule: from each example's dO (N, C) to the mean loss's [dW, db]."""
        X = X.flatten(1).to(self.W)
        dO = dO / len(X)
        return [dO.T @ X, dO.sum(0)]
