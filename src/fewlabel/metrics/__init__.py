"""Judge a representation, with or without labels."""

from fewlabel.metrics._groups import by_group

__all__ = ["by_group"]
