"""The figures. Each function returns a matplotlib Figure, and none needs a display."""

from .lessons import losses, regularisation
from .pictures import confusion, mistakes, predictions, samples, seen, templates
from .training import comparison, curves, sweep
