"""What the encoders that run on PyTorch share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

# PyTorch spreads one batch over the cores, and its tokenizers cannot be shared between threads.
ONE_AT_A_TIME = threading.Lock()


def best_device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


@contextmanager
def quietly() -> Iterator[None]:
    """transformers draws a bar and prints a report each time that it loads weights."""
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
