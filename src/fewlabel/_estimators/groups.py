"""Group membership, from one column or several."""

from typing import Any

from fewlabel._arrays import Ints
from fewlabel._errors import InputError
from fewlabel._features.groups import named_groups


def group_codes(sensitive_features: Any, n_rows: int) -> Ints:
    """A code from 0 for each row."""
    codes = named_groups(sensitive_features)[1]
    if len(codes) != n_rows:
        raise InputError(f"sensitive_features has {len(codes)} rows, but X has {n_rows}.")
    return codes
