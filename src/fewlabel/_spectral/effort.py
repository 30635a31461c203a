"""How much time a fit trades for accuracy."""

from dataclasses import dataclass

from fewlabel._arguments import check_choice


@dataclass(frozen=True)
class Effort:
    name: str
    sample_rows: int  # that priors learn from; the neighbour search grows with its square
    trees_per_fold: int
    ridge_work: float  # bounds labels × landmarks², which is what a solve costs
    finalists: int  # kernel candidates that get all of many labels

    @classmethod
    def named(cls, name: str) -> "Effort":
        efforts = {effort.name: effort for effort in _EFFORTS}
        check_choice(name, "effort", list(efforts))
        return efforts[name]


_EFFORTS = (
    Effort("fast", sample_rows=1500, trees_per_fold=8, ridge_work=2e8, finalists=2),
    Effort("default", sample_rows=10_000, trees_per_fold=20, ridge_work=5e9, finalists=4),
    Effort("best", sample_rows=30_000, trees_per_fold=60, ridge_work=1e11, finalists=8),
)
