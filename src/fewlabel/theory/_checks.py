"""The ranges of the scalars that the theorems take."""

from math import inf

from fewlabel._errors import InputError


def check_size(**values: float) -> None:
    for name, value in values.items():
        if not 0 <= value < inf:
            raise InputError(f"{name} must be a finite number, at least 0, got {value!r}.")


def check_epsilon(epsilon: float) -> None:
    if not 0 <= epsilon < 1:
        raise InputError(f"epsilon must be at least 0 and below 1, got {epsilon!r}.")
