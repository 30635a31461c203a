"""Where tiles are worked on: in NumPy, or through the array API on one of PyTorch's devices."""

import re
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from fewlabel._errors import InputError

# A NumPy array or a torch tensor, whichever the device takes.
Array = Any

_USE_THE_CPU = "Use `device='cpu'`, or for a fitted model, model.set_params(device='cpu')."


class MissingTorch(InputError, ImportError):
    """The command line reports an InputError; a program that can do without torch expects an ImportError."""


@dataclass(frozen=True)
class Device:
    place: str | None = None  # torch's name for it; None for NumPy

    @classmethod
    def named(cls, name: object) -> "Device":
        """Refuses a device that this machine lacks. "torch:cpu" runs the GPU's code without a GPU."""
        if not (match := re.fullmatch(r"(cpu(?::0)?)|(torch:cpu)|cuda(?::(\d+))?", str(name))):
            raise InputError(f"device must be 'cpu', 'cuda', 'cuda:N' or 'torch:cpu', got {name!r}.")
        if match[1]:
            return cls()
        torch = require_torch(f"device={name!r}", _USE_THE_CPU)
        if match[2]:
            return cls("cpu")
        if int(match[3] or 0) >= (count := torch.cuda.device_count()) or not torch.cuda.is_available():
            raise InputError(
                f"device={name!r} is not available: torch {torch.__version__} finds {count} CUDA "
                f"device(s). {_USE_THE_CPU}"
            )
        # Each thread has its own current GPU, so the workers need the number.
        return cls(f"cuda:{int(match[3] or torch.cuda.current_device())}")

    @property
    def xp(self) -> Any:
        return import_module("array_api_compat.torch") if self.place else np

    @property
    def quick_dtype(self) -> type:
        """In torch, any code in the process can cut float32 products to three digits (TF32, autocast)."""
        return np.float64 if self.place else np.float32

    def put(self, array: np.ndarray) -> Array:
        if not self.place:
            return array
        return self.xp.asarray(np.require(array, requirements=["C", "W"]), device=self.place)

    def fetch(self, array: Array) -> np.ndarray:
        return array.cpu().numpy() if self.place else array

    # The array API has neither of these two.

    def l1_distances(self, rows: Array, centres: Array) -> Array:
        return self.xp.cdist(rows, centres, p=1) if self.place else cdist(rows, centres, "cityblock")

    def lowest(self, scores: Array, k: int) -> Array:
        """Per row, where its k lowest scores are, in any order. Ties fall the same way in any batch."""
        if self.place:
            return self.xp.argsort(scores, axis=1, stable=True)[:, :k]
        # Partitioning values is faster than partitioning indices, and is enough without ties.
        chosen = scores <= np.partition(scores, k - 1, axis=1)[:, k - 1 : k]
        rows, columns = np.divmod(np.flatnonzero(chosen), scores.shape[1])
        if (untied := np.bincount(rows, minlength=len(scores)) == k).all():
            return columns.reshape(-1, k)
        found = np.empty((len(scores), k), np.intp)
        found[untied] = columns[untied[rows]].reshape(-1, k)
        found[~untied] = np.sort(np.argpartition(scores[~untied], k - 1, axis=1)[:, :k], axis=1)
        return found


NUMPY = Device()


def require_torch(purpose: str, otherwise: str = "") -> Any:
    try:
        return import_module("torch")
    except ImportError as error:
        remedy = f"{otherwise} Or install" if otherwise else "Install"
        raise MissingTorch(
            f"{purpose} needs PyTorch. {remedy} it with: pip install 'fewlabel[torch]'"
        ) from error
