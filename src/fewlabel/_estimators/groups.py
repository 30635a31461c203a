"""Group membership, from one column or several."""

from typing import Any

from fewlabel._arrays import Ints
from fewlabel._features.groups import named_groups


def group_codes(sensitive_features: Any, n_rows: int) -> Ints:
    """A code from 0 for each row."""
    return named_groups(sensitive_features, n_rows)[1]
