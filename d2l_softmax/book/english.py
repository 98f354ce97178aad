"""The English 1.0 edition's classes. Readers patch them, so each part is a method of its own."""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from ..base import notebook
from ..base.errors import notify
from ..engine import threads
from ..engine.autograd import leaves
from . import loaders
from .live import HyperParameters, ProgressBoard

Batch = Sequence[Tensor]  # the inputs, then the label


def add_to_class[Method: Callable[..., object]](Class: type) -> Callable[[Method], Method]:
    def attach(method: Method) -> Method:
        setattr(Class, method.__name__, method)
        return method

    return attach


def cpu() -> torch.device:
    return torch.device("cpu")


def gpu(i: int = 0) -> torch.device:
    return torch.device("cuda", i)


def num_gpus() -> int:
    return torch.cuda.device_count()


def try_gpu(i: int = 0) -> torch.device:
    return gpu(i) if i < num_gpus() else cpu()


class Module(nn.Module, HyperParameters):
    lr: float
    net: nn.Module
    trainer: "Trainer"

    def __init__(self, plot_train_per_epoch: int = 2, plot_valid_per_epoch: int = 1) -> None:
        super().__init__()
        self.plot_train_per_epoch = plot_train_per_epoch
        self.plot_valid_per_epoch = plot_valid_per_epoch
        self.board = ProgressBoard()

    def loss(self, y_hat: Tensor, y: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, X: Tensor) -> Tensor:
        return self.net(X)

    def plot(self, key: str, value: Tensor, train: bool) -> None:
        trainer, self.board.xlabel = self.trainer, "epoch"
        if train:
            x = trainer.train_batch_idx / trainer.num_train_batches
            every = trainer.num_train_batches / self.plot_train_per_epoch
        else:
            x, every = trainer.epoch + 1, trainer.num_val_batches / self.plot_valid_per_epoch
        self.board.draw(x, value, f"{'train' if train else 'val'}_{key}", int(every))

    def training_step(self, batch: Batch) -> Tensor:
        loss = self.loss(self(*batch[:-1]), batch[-1])
        self.plot("loss", loss, train=True)
        return loss

    def validation_step(self, batch: Batch) -> None:
        self.plot("loss", self.loss(self(*batch[:-1]), batch[-1]), train=False)

    def configure_optimizers(self) -> "torch.optim.Optimizer | SGD":
        return torch.optim.SGD(self.parameters(), lr=self.lr)

    def apply_init(self, inputs: Batch, init: Callable[[nn.Module], None] | None = None) -> None:
        """Give lazy layers their sizes, then initialise them."""
        self.forward(*inputs)
        if init:
            self.net.apply(init)


class DataModule(HyperParameters):
    batch_size: int
    root, num_workers = "../data", 4  # for subclasses that skip the constructor

    def __init__(self, root: str = root, num_workers: int = num_workers) -> None:
        self.save_hyperparameters()

    def get_dataloader(self, train: bool) -> DataLoader | None:
        raise NotImplementedError

    def train_dataloader(self) -> DataLoader | None:
        return self.get_dataloader(train=True)

    def val_dataloader(self) -> DataLoader | None:
        return self.get_dataloader(train=False)

    def get_tensorloader(
        self, tensors: Batch, train: bool, indices: slice = slice(0, None)
    ) -> DataLoader:
        return loaders.load_array([tensor[indices] for tensor in tensors], self.batch_size, train)


class Trainer(HyperParameters):
    max_epochs: int
    gradient_clip_val: float

    def __init__(self, max_epochs: int, num_gpus: int = 0, gradient_clip_val: float = 0) -> None:
        self.save_hyperparameters()
        self.gpus = [gpu(i) for i in range(min(num_gpus, torch.cuda.device_count()))]
        if num_gpus and not self.gpus:
            notify("Training on the CPU, as torch finds no GPU")

    def prepare_data(self, data: DataModule) -> None:
        train, val = data.train_dataloader(), data.val_dataloader()
        assert train is not None, "the data has no training loader"
        self.train_dataloader, self.num_train_batches = train, len(train)
        self.val_dataloader, self.num_val_batches = val, 0 if val is None else len(val)

    def prepare_model(self, model: Module) -> None:
        model.trainer, model.board.xlim, self.model = self, [0, self.max_epochs], model
        if self.gpus:
            model.to(self.gpus[0])
            for name, value in list(vars(model).items()):  # a model from scratch has plain tensors
                if isinstance(value, Tensor):
                    moved = value.detach().to(self.gpus[0])
                    setattr(model, name, moved.requires_grad_(value.requires_grad))

    def prepare_batch(self, batch: Batch) -> Batch:
        return [tensor.to(self.gpus[0]) for tensor in batch] if self.gpus else batch

    @threads.one_thread()
    def fit(self, model: Module, data: DataModule) -> None:
        self.prepare_data(data)
        self.prepare_model(model)
        self.optim = model.configure_optimizers()
        self.train_batch_idx = self.val_batch_idx = 0
        model.board.diverged = False
        for epoch in range(self.max_epochs):
            self.epoch = epoch
            self.fit_epoch()
            if model.board.diverged:
                return
        if notebook.cell() is None and model.board.data:
            print(model.board.last())

    def fit_epoch(self) -> None:
        self.model.train()
        for batch in self.train_dataloader:
            loss = self.model.training_step(self.prepare_batch(batch))
            if self.train_batch_idx == 0:
                threads.suit(len(batch[-1]), leaves(loss))
            self.optim.zero_grad()
            loss.backward()
            with torch.no_grad():
                if self.gradient_clip_val > 0:
                    self.clip_gradients(self.gradient_clip_val, self.model)
                self.optim.step()
            self.train_batch_idx += 1
        if self.val_dataloader is not None:
            self.model.eval()
            for batch in self.val_dataloader:
                with torch.no_grad():
                    self.model.validation_step(self.prepare_batch(batch))
                self.val_batch_idx += 1

    def clip_gradients(self, grad_clip_val: float, model: Module) -> None:
        nn.utils.clip_grad_norm_(model.parameters(), grad_clip_val)


class SGD(HyperParameters):
    def __init__(self, params: Iterable[Tensor], lr: float) -> None:
        self.params, self.lr = list(params), lr

    @torch.no_grad()
    def step(self) -> None:
        for param in self.params:
            assert param.grad is not None, "call backward() before step()"
            param -= self.lr * param.grad

    def zero_grad(self) -> None:
        for param in self.params:
            param.grad = None
