"""How the package speaks up: one exception for bad input, one logger for notices."""

import logging

notify = logging.getLogger("d2l_softmax").warning


class InputError(ValueError):
    """An option, a file or a device cannot be used. The message is one line that says why."""
