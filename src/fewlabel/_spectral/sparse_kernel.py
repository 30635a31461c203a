"""The linear kernel on a space whose points are sparse, such as the terms of texts."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy.sparse import csr_array

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.machine import slices
from fewlabel._spectral.functions import Function
from fewlabel._spectral.kernels import Kernel
from fewlabel._spectral.rows import Route, Rows
from fewlabel._stored import fitted

_TILE_ROWS = 1024


@fitted("SparseRows")
class SparseRows:
    """A CSR array, in parts that a model file can hold."""

    values: Floats
    columns: Ints
    starts: Ints
    width: int

    def __post_init__(self) -> None:
        self.array.check_format()  # SciPy's products trust the indices

    @classmethod
    def of(cls, array: csr_array) -> "SparseRows":
        return cls(array.data, array.indices, array.indptr, int(array.shape[1]))

    @property
    def array(self) -> csr_array:
        return csr_array((self.values, self.columns, self.starts), (len(self.starts) - 1, self.width))


def sparse_points(rows: Rows, route: Route) -> csr_array:
    return cast(csr_array, rows[route])


@dataclass(frozen=True, eq=False)
class SparseKernel(Kernel):
    route: Route

    def gram(self, rows: Ints, centres: Ints) -> Floats:
        def products() -> Floats:
            points = sparse_points(self.pool.rows, self.route)
            return (points[rows].astype(float) @ points[centres].T.astype(float)).toarray()

        # Many mixtures ask for the same matrix, that of the labeled rows.
        if np.array_equal(rows, centres):
            return self.pool.shared((self.route, "gram", rows.tobytes()), products)
        return products()

    def expand(self, centres: Ints, coefficients: Floats) -> Function:
        points = self.pool.shared(
            (self.route, "centres", centres.tobytes()),
            lambda: SparseRows.of(sparse_points(self.pool.rows, self.route)[centres]),
        )
        return SparseExpansion(self.route, points, coefficients)


@fitted("SparseExpansion")
class SparseExpansion(Function):
    """Σ over centres of x·centre times its coefficient."""

    route: Route
    centres: SparseRows
    coefficients: Floats

    def __call__(self, rows: Rows) -> Floats:
        points, centres = sparse_points(rows, self.route), self.centres.array.T.tocsr().astype(float)
        values = np.empty((len(rows), self.coefficients.shape[1]))
        for tile in slices(len(rows), _TILE_ROWS):
            values[tile] = (points[tile] @ centres).toarray() @ self.coefficients
        return values

    def merged(self, other: Function) -> Function | None:
        if isinstance(other, SparseExpansion) and other.centres is self.centres:
            return replace(self, coefficients=self.coefficients + other.coefficients)
        return None
