"""The affine map from features to logits. Autograd supplies the chain rule."""

from torch import Tensor, nn


class Model(nn.Linear):
    """O = X W^T + b, starting from copies of W (C, D) and b (C,)."""

    def __init__(self, W: Tensor, b: Tensor) -> None:
        super().__init__(W.shape[1], W.shape[0], device="meta")  # meta: draw no weights
        self.weight = nn.Parameter(W.detach().clone())
        self.bias = nn.Parameter(b.detach().clone())

    def forward(self, X: Tensor) -> Tensor:
        return super().forward(X.flatten(1).to(self.weight))
