"""A torch Dataset or DataLoader as the data."""

import gzip
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import scores
from PIL import Image
from torch.utils.data import DataLoader, IterableDataset, Subset, TensorDataset
from torch.utils.data import SubsetRandomSampler as Some
from torchvision import transforms as T
from torchvision.datasets import FashionMNIST

import d2l_softmax as d2l
from d2l_softmax.data import dataset, sources

QUICK = dict(epochs=2, save=False)
NORMALISED = T.Compose([T.ToTensor(), T.Normalize(0.286, 0.353)])


@pytest.fixture
def fashion():
    """torchvision's FashionMNIST, on the sample's files."""
    Path("FashionMNIST/raw").mkdir(parents=True)
    for packed in sources.SAMPLE.glob("*.gz"):
        Path("FashionMNIST/raw", packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    return lambda transform, train=False: FashionMNIST(".", train, transform)


@pytest.mark.parametrize(
    "transform", [None, T.ToTensor(), T.PILToTensor(), NORMALISED], ids=range(4)
)
@pytest.mark.parametrize("loaded", [False, True])
def test_any_form_gives_the_same_pixels_and_names(fashion, sample, sample_run, transform, loaded):
    source = fashion(transform)
    if loaded:
        source = DataLoader(source, 64, shuffle=True, drop_last=True)
    data = dataset.load(source, source)
    assert np.array_equal(data.train.X, sample.test.X) and np.array_equal(
        data.test.y, sample.test.y
    )
    assert (data.name, data.encoder.classes) == ("FashionMNIST", sample.encoder.classes)
    assert (
        d2l.evaluate(sample_run, source, save=False).accuracy == sample_run.history[-1]["test_acc"]
    )


def test_a_pair_of_loaders_trains_as_the_named_set_does(fashion):
    loaders = [DataLoader(fashion(T.ToTensor(), train), 256, train) for train in (True, False)]
    assert scores(d2l.train(loaders, **QUICK)) == scores(d2l.train("sample", **QUICK))


def test_every_command_takes_a_loader_and_its_batch_size(fashion):
    loader = DataLoader(fashion(NORMALISED), 50, shuffle=True)
    assert d2l.compare(loader, **QUICK).agree
    assert d2l.compare(loader, net=lambda X: X.flatten(1) @ WEIGHTS, **QUICK).agree
    run = d2l.sweep(loader, **QUICK).run
    assert run.config["batch_size"] == 50
    assert len(d2l.predict(run, loader, save=False).labels) == 1000


WEIGHTS = torch.zeros(784, 10, requires_grad=True)


def test_a_model_of_normalised_images_sees_the_loaders_values_and_takes_photos(fashion, sample):
    images = fashion(NORMALISED)
    run = d2l.load(d2l.train(images, epochs=5).folder)
    seen = run.scaling(torch.tensor(sample.test.X[:1]))
    torch.testing.assert_close(seen[0].float(), images[0][0])
    photo = Image.fromarray(sample.test.X[0, 0])
    grey = torch.where(images[0][0] > 1, 1.0, 0.5)  # its own darkest and lightest would mislead
    grey = (torch.round(grey * 255) / 255 - 0.286) / 0.353
    result = d2l.predict(run, photo, images[0][0], grey, save=False)
    assert np.array_equal(result.X[0], result.X[1]) and result.X[2].min() == 128


def test_normalised_values_that_cannot_be_undone_are_never_read_as_pixels(sample, sample_run):
    X = (sample.test.X[:50] + np.random.RandomState(0).rand(50, 1, 28, 28) - 73) / 90
    rows = TensorDataset(torch.tensor(X), torch.tensor(sample.test.y[:50]))
    assert not d2l.train(rows, **QUICK).encoder.pixels
    with pytest.raises(d2l.InputError, match="pixels must be 0 to 255 or 0 to 1"):
        d2l.evaluate(sample_run, rows)


def test_a_random_transform_is_drawn_once_from_a_fixed_seed_and_said(fashion, sample, caplog):
    flipped = fashion(T.Compose([T.RandomHorizontalFlip(), T.ToTensor()]))
    state = torch.get_rng_state()
    data = dataset.load(flipped, flipped)
    assert np.array_equal(data.train.X, data.test.X) and torch.equal(state, torch.get_rng_state())
    assert 0.4 < (data.train.X == sample.test.X).all((1, 2, 3)).mean() < 0.6
    assert "random transform is drawn once" in caplog.text


class Stream(IterableDataset):
    def __iter__(self):
        return ((np.array([i, -i], float), "pq"[i % 2]) for i in range(0, 30, 3))


def test_samplers_subsets_and_streams_give_their_own_rows():
    rows = TensorDataset(torch.arange(30.0)[:, None], torch.arange(30) % 2)
    chosen = list(range(0, 30, 3))
    for source in DataLoader(rows, 4, sampler=Some(chosen)), Subset(rows, chosen), Stream():
        assert dataset.load(source, source).train.X[:, 0].tolist() == chosen


@pytest.mark.parametrize(
    "examples, cause",
    [
        ([(torch.ones(2), 0), (torch.ones(3), 1)], "differ in shape"),
        ([torch.ones(2)] * 2, "must be a pair"),
        ([], "has no rows"),
    ],
)
def test_bad_examples_get_one_line(examples, cause):
    with pytest.raises(d2l.InputError, match=cause):
        d2l.train(DataLoader(examples))
