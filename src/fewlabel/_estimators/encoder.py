"""The eigenfunctions of a prior's kernel, as a transformer."""

from contextlib import nullcontext
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from fewlabel._arguments import check_count
from fewlabel._arrays import Floats
from fewlabel._columns.frame import is_dask
from fewlabel._columns.slicing import numbered
from fewlabel._compute.machine import single_threaded_blas
from fewlabel._estimators.any_size import AnySizeEstimator, draw
from fewlabel._estimators.base import seed_from
from fewlabel._learn.model.predictor import in_batches
from fewlabel._learn.model.row_reader import RowReader, RowWise, by_rows
from fewlabel._messages import InputError, Notice, warn
from fewlabel._spectral.functions import Function
from fewlabel._spectral.pool import Resolution, draw_pool
from fewlabel._spectral.rows import Rows
from fewlabel._stored import listed
from fewlabel.priors import Mixture
from fewlabel.priors._base import KernelPrior, label_free
from fewlabel.priors._contents import default_prior
from fewlabel.priors._links import GivenKernel, GivenLinks

LOW_RANK = "low-rank"
_FEWEST_DIRECTIONS = 128


@listed("KernelEncoder")
class KernelEncoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, AnySizeEstimator):
    """Maps rows to the top eigenfunctions of a prior's centred kernel. It needs no labels.

    The outputs have mean 0 and variance 1, are uncorrelated, and come in order of eigenvalue.
    Each one's sign makes its third moment positive.

    Parameters
    ----------
    prior : "auto", "precomputed", prior or list of priors, default="auto"
        Any of `fewlabel.priors` that needs no labels, or a list of those to mix evenly. "auto" is a
        Gaussian, beside the embeddings of any texts, photos or vectors.
        With "precomputed", `X` is a sparse graph or a dense kernel.
    n_components : int, default=16
        The number of outputs. Those beyond the kernel's rank are 0.
    n_landmarks : int, default=1000
        The rows on which a dense kernel is expanded. With all rows, the result is exact.
    device : str, default="cpu"
        A PyTorch device, such as "cuda", for the kernel products and the neighbour search.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components,)
        Descending, one for each output.

    Arguments
    ---------
    y : None
        Ignored.

    Examples
    --------
    >>> import numpy as np
    >>> from fewlabel import KernelEncoder
    >>> X = np.random.default_rng(0).normal(size=(100, 5))
    >>> Z = KernelEncoder(n_components=3).fit_transform(X)
    >>> Z.std(axis=0, dtype=float).round(2).tolist()
    [1.0, 1.0, 1.0]
    """

    eigenvalues_: Floats
    _reader: RowReader
    _function: Function
    _result = "eigenvalues_"

    def __init__(
        self,
        prior: Any = "auto",
        n_components: int = 16,
        n_landmarks: int = 1000,
        preprocess: Any = "auto",
        *,
        memory: str | int = "2GB",
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the eigenfunctions, on a bounded, seeded sample of the rows."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        """Find the eigenfunctions, and encode the same rows.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
            The eigenfunctions at each row. Lazy for a Dask table.
        """
        table = self._fit(X)
        return self._transform(X) if table is None else self._outputs(verbose=self.verbose)(table)

    def transform(self, X: Any) -> Floats:
        """Encode rows.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
            The eigenfunctions at each row. Lazy for a Dask table.
        """
        return self._transform(X)

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def _transform(self, X: Any) -> Floats:
        if is_dask(X) and self._wraps_output():
            raise InputError(
                "The output is set to a data frame, which would collect a Dask table in one process. "
                "Call set_output(transform='default') first."
            )
        names = self.get_feature_names_out()
        return self._results(self._outputs(), X, labels=names)

    def _wraps_output(self) -> bool:
        """scikit-learn has no getter for what `set_output` set, so see what becomes of an empty result."""
        probe: Any = copy(self)
        probe._transform = lambda _: np.empty((0, len(self.eigenvalues_)))
        return not isinstance(probe.transform(None), np.ndarray)

    def _outputs(self, *, verbose: bool = False) -> RowWise:
        return partial(in_batches, self._function, outputs=len(self.eigenvalues_), verbose=verbose)

    def _fitted_reader(self) -> RowReader:
        check_is_fitted(self)
        return self._reader

    def _fit(self, X: Any) -> Rows | None:
        """The rows of X, unless the fit took only a sample of them."""
        self._forget()
        check_count(self.n_components, "n_components", 1)
        check_count(self.n_landmarks, "n_landmarks", 1)
        seed, count = seed_from(self.random_state), int(self.n_components)
        sample = None if self._precomputed() else draw(by_rows(X), None, None, seed, self._machine())
        with nullcontext() if sample is None else numbered(sample.positions):
            self._reader, table = self._fit_reader(X if sample is None else sample.X, None, seed)
        self.columns_, self.notices_ = self._reader.featurizer.columns, self._reader.featurizer.notices
        if len(table) < 2:
            raise InputError("X has only 1 sample, but an encoder needs at least 2 rows.")
        # The landmarks' weak directions hardly touch the top eigenfunctions, but cost most of the time.
        rank = None if self.n_landmarks >= len(table) else max(4 * count, _FEWEST_DIRECTIONS)
        pool = draw_pool(
            table, np.zeros(0, int), self._reader.layout, seed, Resolution(count, self.n_landmarks, rank)
        )
        with single_threaded_blas():
            features = self._prior(table)._kernels(pool)[0].features()
            eigenvalues, functions = features.centred().eigenfunctions(count)
        if len(eigenvalues) < count < len(table) / 4:
            message = f"The kernel has only {len(eigenvalues)} eigenfunctions here, so later outputs are 0."
            warn(Notice(LOW_RANK, message))
        signs = np.where((functions.values**3).sum(axis=0) < 0, -1.0, 1.0)
        self._function = functions.combine(signs[:, None] * np.eye(len(signs), count))
        self.eigenvalues_ = np.pad(eigenvalues, (0, count - len(eigenvalues)))
        return table if sample is None or sample.whole else None

    def _prior(self, table: Rows) -> KernelPrior:
        if table.links is not None:
            return GivenLinks() if issparse(table.links) else GivenKernel()
        given = self.prior if isinstance(self.prior, list | tuple) else [self.prior]
        auto = default_prior(self._reader.layout)
        priors = [label_free(auto if prior == "auto" else prior, "KernelEncoder") for prior in given]
        return priors[0] if len(priors) == 1 else Mixture(priors)
