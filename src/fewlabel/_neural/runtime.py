"""The device, and torch's process-wide state."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from fewlabel._errors import InputError

# The seed and the thread count belong to the process, and a blend fits its priors on several threads.
_IN_USE = threading.RLock()


def choose_device(wanted: Any) -> torch.device:
    if wanted == "auto":
        wanted = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(wanted)
    except (RuntimeError, TypeError) as error:
        raise InputError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', got {wanted!r}.") from error
    if device.type == "cpu":
        return device
    if device.type != "cuda" or (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"device={wanted!r} is not available: torch {torch.__version__} finds the CPU and "
            f"{torch.cuda.device_count()} CUDA device(s). Use device='cpu' or 'auto'."
        )
    return torch.device("cuda", torch.cuda.current_device() if device.index is None else device.index)


@contextmanager
def threads(count: int) -> Iterator[None]:
    with _IN_USE:
        before = torch.get_num_threads()
        torch.set_num_threads(count)
        try:
            yield
        finally:
            torch.set_num_threads(before)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seeds the global generators, from which a user's dropout draws too, and puts them back afterwards."""
    gpus = [device.index] if device.type == "cuda" else []
    with _IN_USE, torch.random.fork_rng(gpus), torch.inference_mode(False), torch.enable_grad():
        for generator in [torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)]:
            generator.manual_seed(seed)
        yield


def on_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """Indices as int64 and anything else as float32. On the CPU, it may share the array's memory."""
    dtype = np.int64 if array.dtype.kind in "iu" else np.float32
    return torch.from_numpy(np.require(array, dtype, ["C", "W"])).to(device)


def on_host(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()
