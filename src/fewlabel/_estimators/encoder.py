"""The eigenfunctions of a prior's kernel, as a transformer."""

import warnings
from contextlib import nullcontext
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from fewlabel._arguments import check_count
from fewlabel._arrays import Floats
from fewlabel._columns.frame import is_dask
from fewlabel._columns.slicing import numbered
from fewlabel._errors import InputError
from fewlabel._estimators.any_size import AnySizeEstimator, by_rows
from fewlabel._estimators.base import seed_from
from fewlabel._estimators.sampling import draw
from fewlabel._learn.predictor import in_batches
from fewlabel._spectral.effort import Resolution
from fewlabel._spectral.functions import Function
from fewlabel._spectral.pool import draw_pool
from fewlabel._spectral.rows import Rows
from fewlabel._stored import listed
from fewlabel.priors import Gaussian, Mixture
from fewlabel.priors._base import KernelPrior, label_free
from fewlabel.priors._links import GivenKernel, GivenLinks

_FEWEST_DIRECTIONS = 128


@listed("KernelEncoder")
class KernelEncoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, AnySizeEstimator):
    """Maps rows to the top eigenfunctions of a prior's centred kernel. It needs no labels.

    The outputs have mean 0 and variance 1, are uncorrelated, and come in order of eigenvalue.
    Each one's sign makes its third moment positive.

    Parameters
    ----------
    prior : any of `fewlabel.priors` that needs no labels, a list of those to mix evenly, "auto" for a
        Gaussian, or "precomputed" for a sparse graph or dense kernel as `X`.
    n_components : the number of outputs. Those beyond the kernel's rank are 0.
    n_landmarks : the rows on which a dense kernel is expanded. With all rows, the result is exact.
    preprocess, memory, n_jobs, device, random_state, verbose : as for `SpectralClassifier`.

    Attributes
    ----------
    eigenvalues_ : descending, one for each output.
    columns_, notices_ : how each column was read, and the guesses that this took.
    """

    eigenvalues_: Floats
    _function: Function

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
        self.prior = prior
        self.n_components = n_components
        self.n_landmarks = n_landmarks
        self.preprocess = preprocess
        self.memory = memory
        self.n_jobs = n_jobs
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """`y` is ignored."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        table = self._fit(X)
        return self._transform(X) if table is None else self._encode(table)

    def transform(self, X: Any) -> Floats:
        """Rows × components."""
        return self._transform(X)

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "eigenvalues_")

    def _transform(self, X: Any) -> Floats:
        output = getattr(self, "_sklearn_output_config", {}).get(
            "transform", get_config()["transform_output"]
        )
        if is_dask(X) and output != "default":
            raise InputError(
                f"The output is set to {output!r}, which would collect a Dask table in one process. "
                "Call set_output(transform='default') first."
            )
        return self._results(type(self)._encode, X, labels=self.get_feature_names_out())

    def _encode(self, rows: Rows) -> Floats:
        return in_batches(self._function, rows, len(self.eigenvalues_), verbose=self.verbose)

    def _fit(self, X: Any) -> Rows | None:
        """The rows of X, unless the fit took only a sample of them."""
        check_count(self.n_components, "n_components", 1)
        check_count(self.n_landmarks, "n_landmarks", 1)
        seed, count = seed_from(self.random_state), int(self.n_components)
        sample = None if self._precomputed() else draw(by_rows(X), None, None, seed, self._machine())
        with nullcontext() if sample is None else numbered(sample.positions):
            table, layout = self._fit_rows(X if sample is None else sample.X, None, seed)
        if len(table) < 2:
            raise InputError("X has only 1 sample, but an encoder needs at least 2 rows.")
        # The landmarks' weak directions hardly touch the top eigenfunctions, but cost most of the time.
        rank = None if self.n_landmarks >= len(table) else max(4 * count, _FEWEST_DIRECTIONS)
        pool = draw_pool(table, np.zeros(0, int), layout, seed, Resolution(count, self.n_landmarks, rank))
        eigenvalues, functions = (
            self._prior(table)._kernels(pool)[0].features().centred().eigenfunctions(count)
        )
        if len(eigenvalues) < count < len(table) / 4:
            message = f"The kernel has only {len(eigenvalues)} eigenfunctions here, so later outputs are 0."
            warnings.warn(message, stacklevel=3)
        signs = np.where((functions.values**3).sum(axis=0) < 0, -1.0, 1.0)
        self._function = functions.combine(signs[:, None] * np.eye(len(signs), count))
        self.eigenvalues_ = np.pad(eigenvalues, (0, count - len(eigenvalues)))
        return table if sample is None or sample.whole else None

    def _prior(self, table: Rows) -> KernelPrior:
        if table.links is not None:
            return GivenLinks() if issparse(table.links) else GivenKernel()
        given = self.prior if isinstance(self.prior, list | tuple) else [self.prior]
        priors = [label_free(Gaussian() if prior == "auto" else prior, "KernelEncoder") for prior in given]
        return priors[0] if len(priors) == 1 else Mixture(priors)
