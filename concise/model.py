"""From features to logits. Autograd supplies the chain rule, and the loss the softmax."""

from torch import Tensor, nn


class Model(nn.Linear):
    """O = X W^T + b, starting from copies of W (C, D) and b (C,)."""

    def __init__(self, W: Tensor, b: Tensor) -> None:
        super().__init__(W.shape[1], W.shape[0])
        self.weight = nn.Parameter(W.detach().clone())
        self.bias = nn.Parameter(b.detach().clone())

    def reset_parameters(self) -> None:
        """The weights are given, so draw none."""

    def forward(self, X: Tensor) -> Tensor:
        """Logits O (N, C). Images are flattened to (N, D)."""
        return super().forward(X.flatten(1).to(self.weight))
