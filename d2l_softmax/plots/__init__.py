"""The figures, from arrays and strings. Each is a matplotlib Figure, and none needs a display."""

from .calibration import calibration
from .differences import comparison
from .grid import sweep
from .lessons import losses, regularisation, softmax
from .pictures import confusion, gallery, templates
from .style import Figure, legible
from .training import curves, steps
