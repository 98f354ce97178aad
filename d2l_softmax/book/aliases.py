"""The names that the book's Markdown uses for torch's own, in place of each framework's."""

# ruff: noqa: F401
import numpy as np
import torch
from torch import Tensor, exp, float32, log, matmul, nn, normal, ones, rand, randn, tensor, zeros

concat, nn_Module, size = torch.cat, nn.Module, Tensor.numel
reshape, argmax, astype, to = Tensor.reshape, Tensor.argmax, Tensor.type, Tensor.to
reduce_sum, reduce_mean = Tensor.sum, Tensor.mean


def numpy(x: Tensor) -> np.ndarray:
    return x.detach().cpu().numpy()
