"""The device, and torch's process-wide state."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from fewlabel._compute.devices import Device

# The seed and the thread count belong to the process, and a blend fits its priors on several threads.
_IN_USE = threading.RLock()


def choose_device(wanted: Any) -> torch.device:
    if wanted == "auto":
        wanted = "cuda" if torch.cuda.is_available() else "cpu"
    return torch.device(Device.named(wanted).place or "cpu")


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
    # A blocking copy would wait for the GPU at every batch. The array is staged before this returns.
    return torch.from_numpy(np.require(array, dtype, ["C", "W"])).to(device, non_blocking=True)


def on_host(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()
