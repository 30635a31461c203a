"""A probability density whose marginals, conditionals and probabilities have closed forms."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import DensityMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from fewlabel._arguments import check_count
from fewlabel._arrays import Floats, Ints
from fewlabel._columns.cells import quoted
from fewlabel._columns.frame import Frame, as_frame
from fewlabel._columns.number_text import typed_numbers
from fewlabel._compute.machine import single_threaded_blas
from fewlabel._compute.progress import progress
from fewlabel._estimators.base import seed_from
from fewlabel._estimators.psd_base import PSDEstimator
from fewlabel._messages import InputError, Notice, nearest_names, warn
from fewlabel._psd.density import Density, sample
from fewlabel._psd.density_fit import STAGES, fit_density
from fewlabel._stored import listed

Column = str | int


@listed("PSDDensity")
class PSDDensity(DensityMixin, PSDEstimator):
    """The density of a table's numbers: f(x) = v(x)ᵀAv(x), with Gaussian bumps v and A ⪰ 0.

    Where columns are correlated, tilted Gaussians join the bumps, which lie along the axes.

    Parameters
    ----------
    columns : name, position or sequence of them, optional
        The columns to model; all by default.
    width : float or "auto", default "auto"
        One kernel width, in standard deviations. "auto" gives a width per centre and column, and adds
        the tilted Gaussians.
    frobenius_penalty : float or "auto", default "auto"
        The weight of tr(AKAK) / 2. "auto" is 0.
    n_centres : int or "auto", default "auto"
        The most bumps along the axes.
    tol : float, default 1e-3
        The gap to the optimum, in nats per row, at which the fit stops.

    Attributes
    ----------
    columns_ : tuple of str
        The names of the modelled columns, in the order of every result.
    mean_, covariance_ : ndarray
        Those of the density.

    Arguments
    ---------
    y : None
        Ignored.

    Examples
    --------
    >>> import numpy as np
    >>> from fewlabel import PSDDensity
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> density = PSDDensity(n_centres=10).fit(X)
    >>> round(density.probability(low={0: 0.0}), 1)
    0.5
    >>> density.conditional({0: 1.0}).sample(3, random_state=0).shape
    (3, 1)
    """

    _density: Density
    _positions: Ints  # of the modelled columns in X
    _result = "_density"

    def __init__(
        self,
        *,
        columns: Any = None,
        width: Any = "auto",
        trace_penalty: Any = "auto",
        frobenius_penalty: Any = "auto",
        n_centres: Any = "auto",
        tol: float = 1e-3,
        max_iter: int = 5000,
        memory: str | int = "2GB",
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the rows of `X` that have no gap. The modelled columns must hold numbers."""
        self._forget()
        settings, machine, table = self._settings(), self._machine(), as_frame(X)
        validate_data(self, X, skip_check_array=True)
        positions = np.arange(len(table.names)) if self.columns is None else _find(self.columns, table.names)
        names, rows = tuple(table.names[at] for at in positions), _number_columns(table, positions)
        complete = ~np.isnan(rows).any(axis=1)
        _check_varied(rows[complete], names)
        if not complete.all():
            message = f"{(~complete).sum():,} of {len(rows):,} rows have a gap, and the fit leaves them out."
            warn(Notice("rows-with-gaps", message))
        rng = np.random.default_rng(seed_from(self.random_state))
        with single_threaded_blas(), progress("Fitting", STAGES, show=self.verbose) as advance:
            density, report = fit_density(rows[complete], settings, machine, rng, advance)
        self._keep(density, positions, names)
        self._keep_report(report)
        return self

    def score_samples(self, X: Any) -> Floats:
        """Each row's log density, in the columns' own units.

        Returns
        -------
        ndarray of shape (n_rows,)
            For a row with gaps, the log density of its other cells.
        """
        check_is_fitted(self)
        table = as_frame(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        rows, machine = _number_columns(table, self._positions), self._machine()
        known = ~np.isnan(rows)
        if known.all():
            return self._density.log_density(rows, machine)
        logs = np.zeros(len(rows))
        patterns, which = np.unique(known, axis=0, return_inverse=True)
        for pattern in np.flatnonzero(patterns.any(axis=1)):
            chosen, columns = np.flatnonzero(which == pattern), np.flatnonzero(patterns[pattern])
            logs[chosen] = self._density.marginal(columns).log_density(rows[np.ix_(chosen, columns)], machine)
        return logs

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density of the rows.

        Returns
        -------
        float
            In nats per row; higher is better.
        """
        return float(self.score_samples(X).mean())

    def sample(self, n: int = 1, random_state: Any = None) -> Floats:
        """Draw rows exactly and independently.

        Parameters
        ----------
        n : int, default 1
            How many.
        random_state : int, RandomState or None, default None
            The seed. With None, each call gives other rows.

        Returns
        -------
        ndarray of shape (n, n_columns)
            In the order of `columns_`.
        """
        check_is_fitted(self)
        check_count(n, "n", 1)
        rng = np.random.default_rng(seed_from(random_state))
        return sample(self._density, int(n), rng, self._machine())

    def marginal(self, columns: Column | Sequence[Column]) -> "PSDDensity":
        """The density of some columns alone.

        Parameters
        ----------
        columns : name, position or sequence of them
            Among `columns_`.

        Returns
        -------
        PSDDensity
            Fitted, with these columns in this order.
        """
        check_is_fitted(self)
        kept = _find(columns, self.columns_)
        return self._derived(self._density.marginal(kept), kept)

    def conditional(self, given: Mapping[Column, float]) -> "PSDDensity":
        """The density of the other columns, among rows that have the given values.

        Parameters
        ----------
        given : mapping
            A finite value for some of `columns_`, by name or position.

        Returns
        -------
        PSDDensity
            Fitted, with the columns that are not given.
        """
        check_is_fitted(self)
        if not hasattr(given, "keys"):
            raise InputError(f"conditional takes {{column: value}}, got a {type(given).__name__}.")
        given = dict(given)
        columns = _find(list(given), self.columns_)
        for column, value in given.items():
            if not isinstance(value, Real) or not np.isfinite(float(value)):
                raise InputError(f"Column {column!r} is given as {value!r}. Give a finite number.")
        if len(columns) == len(self.columns_):
            raise InputError("Every column is given, so none is left for a density. Use score_samples.")
        values = np.array(list(given.values()), dtype=float)
        return self._derived(self._density.conditional(columns, values), self._density.others(columns))

    def probability(self, low: Any = None, high: Any = None) -> float:
        """The chance that low ≤ x ≤ high in every column.

        Parameters
        ----------
        low, high : float, sequence of float or mapping, optional
            A number, one number per column, or {column: number}. What is not given is unbounded.

        Returns
        -------
        float
            From 0 to 1. Exact if one column is bounded, and otherwise within 0.0001.
        """
        check_is_fitted(self)
        low, high = self._bounds("low", low, -np.inf), self._bounds("high", high, np.inf)
        if len(crossed := np.flatnonzero(low > high)):
            at = crossed[0]
            raise InputError(
                f"In column {self.columns_[at]!r}, low is {low[at]} but high is {high[at]}. Swap them."
            )
        return self._density.probability(low, high)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _keep(self, density: Density, positions: Ints, names: tuple[str, ...]) -> None:
        self._density, self._positions, self.columns_ = density, positions, names
        self.mean_, self.covariance_ = density.moments()

    def _derived(self, density: Density, kept: Ints) -> "PSDDensity":
        derived: PSDDensity = clone(self).set_params(columns=None)
        derived._keep(density, np.arange(len(kept)), tuple(self.columns_[at] for at in kept))
        derived.n_features_in_ = len(kept)
        if hasattr(self, "feature_names_in_"):
            derived.feature_names_in_ = np.array(derived.columns_, dtype=object)
        return derived

    def _bounds(self, name: str, given: Any, open_end: float) -> Floats:
        # A pandas Series is no Mapping, but it too must be matched by name.
        bounds, named = np.full(len(self.columns_), open_end), hasattr(given, "keys")
        given = dict(given) if named else given
        if given is None or (named and not given):
            return bounds
        columns = _find(list(given), self.columns_) if named else slice(None)
        try:
            bounds[columns] = list(given.values()) if named else given
        except (TypeError, ValueError):
            bounds[:] = np.nan
        if np.isnan(bounds).any():
            raise InputError(
                f"{name} must be a number, {len(bounds)} numbers or {{column: number}}, got {given!r}. "
                f"For an open end, write {open_end}."
            )
        return bounds


def _find(columns: Any, names: Sequence[str]) -> Ints:
    """The positions of one column or several, each given by name or by position."""
    found = []
    for column in columns if np.iterable(columns) and not isinstance(columns, str) else [columns]:
        if isinstance(column, str) and column in names:
            found.append(names.index(column))
        elif isinstance(column, Integral) and not isinstance(column, bool) and 0 <= int(column) < len(names):
            found.append(int(column))
        else:
            raise InputError(f"There is no column {column!r}. {nearest_names(str(column), names)}")
    if not found or len(set(found)) < len(found):
        raise InputError(f"Name at least one column, and none twice. Got {columns!r}.")
    return np.array(found)


def _number_columns(table: Frame, positions: Ints) -> Floats:
    """These columns in float64, with NaN for gaps."""
    rows = np.column_stack([_numbers(table, int(at)) for at in positions]).astype(float, copy=False)
    if np.isinf(rows).any():
        row, column = np.argwhere(np.isinf(rows))[0]
        raise InputError(
            f"Column {table.names[positions[column]]!r}, row {row} (counting from 0) is {rows[row, column]}, "
            "but a density needs finite numbers. Replace the value, or make it NaN if it is unknown."
        )
    return rows


def _check_varied(rows: Floats, names: Sequence[str]) -> None:
    if len(rows) < 2:
        raise InputError(
            f"A density needs 2 rows without a gap, but there is {'1 sample' if len(rows) else 'none'}. "
            "Add rows, or leave out the columns with the most gaps."
        )
    if len(constant := np.flatnonzero(rows.min(axis=0) == rows.max(axis=0))):
        raise InputError(
            f"Column {names[constant[0]]!r} is {rows[0, constant[0]]} in every row, so it has no density. "
            "Leave it out."
        )


def _numbers(table: Frame, position: int) -> Floats:
    if table.holds_numbers(position):
        return np.asarray(table.sources[position])
    column = table.column(position)
    if column.null_count == len(column):
        return np.full(len(column), np.nan)
    if (numbers := typed_numbers(column)) is None:
        raise InputError(
            f"Column {table.names[position]!r} holds {quoted(column.drop_null()[:4].to_pylist())}, but a "
            "density takes only numbers. Convert the column, or choose others with `columns=`."
        )
    return numbers
