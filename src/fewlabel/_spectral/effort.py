"""How much time a fit trades for accuracy."""

from dataclasses import dataclass

from fewlabel._errors import InputError


@dataclass(frozen=True)
class Effort:
    name: str

    @classmethod
    def named(cls, name: str) -> "Effort":
        if not isinstance(name, str) or name not in _EFFORTS:
            raise InputError(f"effort must be one of {', '.join(map(repr, _EFFORTS))}, got {name!r}.")
        return _EFFORTS[name]


_EFFORTS = {name: Effort(name) for name in ("fast", "default", "best")}
