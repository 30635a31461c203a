"""Dask itself, and the way in which a model reaches its workers."""

from contextlib import AbstractContextManager
from hashlib import sha256
from importlib import import_module
from typing import Any

from fewlabel._errors import InputError


def dask_module(name: str) -> Any:
    """Such as "dask", "dask.dataframe" or "distributed"."""
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(
            f"This needs Dask, and {name} cannot be imported. Install it: pip install 'fewlabel[dask]'"
        ) from error


def reusing_memory() -> AbstractContextManager[object]:
    """Workers started within keep freed memory for the next tile.

    By default Dask has glibc hand it back at once, and page faults then slow each prediction.
    """
    config, key = dask_module("dask").config, "distributed.nanny.pre-spawn-environ"
    dask_module("distributed")  # It brings the key's default.
    kept = {"MALLOC_TRIM_THRESHOLD_": 2**28, "MALLOC_MMAP_THRESHOLD_": 2**25}
    return config.set({key: config.get(key) | kept})


def sent_once(value: Any) -> Any:
    """A `Delayed` to pass to many tasks in place of `value`, such as a model.

    As a task of its own, it reaches each worker once. Unlike scattered data, it is also held by the
    scheduler, so it outlives any worker. Later changes to `value` do not reach it.
    """
    dask, pickler = dask_module("dask"), dask_module("cloudpickle")
    # As bytes, which Dask neither searches for collections nor pickles again and again for a name.
    data = pickler.dumps(value)
    return dask.delayed(pickler.loads)(data, dask_key_name=f"fewlabel-model-{sha256(data).hexdigest()[:32]}")
