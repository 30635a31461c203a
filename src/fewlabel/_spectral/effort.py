"""How much work a fit may do."""

from dataclasses import dataclass

from fewlabel._arguments import check_choice

LANDMARKS = 1000


@dataclass(frozen=True)
class Resolution:
    """How finely a kernel's eigenfunctions are wanted."""

    components: int = 16
    landmarks: int | None = None  # None: all of a small pool, else the labeled rows and a few hundred more
    rank: int | None = None  # the landmarks' directions to keep; None for all


@dataclass(frozen=True)
class Effort:
    """How much time a fit trades for accuracy."""

    name: str
    sample_rows: int  # that priors learn from; the neighbour search grows with its square
    trees_per_fold: int
    boosting_rounds: int  # among many labels
    ridge_work: float  # bounds labels × landmarks², which is what a solve costs
    finalists: int  # kernel candidates that get all of many labels

    @classmethod
    def named(cls, name: str) -> "Effort":
        efforts = {effort.name: effort for effort in _EFFORTS}
        check_choice(name, "effort", list(efforts))
        return efforts[name]


_EFFORTS = (
    Effort("fast", 1500, trees_per_fold=8, boosting_rounds=80, ridge_work=2e8, finalists=2),
    Effort("default", 10_000, trees_per_fold=20, boosting_rounds=140, ridge_work=5e9, finalists=4),
    Effort("best", 30_000, trees_per_fold=60, boosting_rounds=600, ridge_work=1e11, finalists=8),
)
