"""Eigenfunctions learned by a neural network, as a transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from fewlabel._arrays import Floats
from fewlabel._columns.featurizer import Featurizer, fit_featurizer
from fewlabel._columns.frame import as_frame
from fewlabel._compute.machine import require_torch, single_threaded_blas
from fewlabel._estimators.base import NeuralEstimator, seed_from
from fewlabel._learn.model.predictor import in_batches
from fewlabel._messages import InputError
from fewlabel._neural import similarities
from fewlabel._neural.networks import NeuralFunction
from fewlabel._neural.run_settings import PRIORS, RunSettings
from fewlabel._spectral.rows import Rows
from fewlabel._stored import listed
from fewlabel._target.label_arrays import check_row_order


@listed("NeuralEncoder")
class NeuralEncoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NeuralEstimator):
    """Trains a network without labels, then whitens and orders its outputs into eigenfunctions.

    The outputs have mean 0 and variance 1, are uncorrelated, and come in order of eigenvalue. Each sign
    makes the third moment positive. An argument that the objective would ignore is an error.

    Training needs PyTorch. With the default network, `transform` and `fewlabel.load` do not.

    Parameters
    ----------
    objective : str or callable
        From views: "spectral_contrastive", "barlow_twins", "vicreg", "scarf", "global_contrastive" or
        "reconstruction". From pairs: "spectral_clip". From a kernel: "kernel" or "kernel_walk".
        Or a function `(a, b) -> loss` on two tensors of outputs whose rows belong together: two views, the
        two towers if there are pairs, or two steps of a walk if there is a prior or a kernel. A saved
        encoder works without it.
    augmentation : Augmentation, function or list, optional
        One of `fewlabel.augment`, which runs on the device, or a function `(X, rng) -> X` on the numeric
        matrix, which runs in NumPy. A list trains for the member that is served worst. By default
        `Corrupt(0.6)`, or `Mask(0.3)` for "reconstruction".
    prior : Prior or list, optional
        For the kernel objectives, any of `fewlabel.priors` that needs no labels; `Gaussian()` by default. A
        list trains for the member that is served worst.
    n_components : int
        The number of outputs. Keep it well below `batch_size`. Those that collapse are 0.
    network : torch.nn.Module, optional
        Maps a float32 tensor of (rows, columns) to (rows, any width). A copy is trained, with a linear
        layer on top. "spectral_clip" also takes a pair, one for each tower.
    column_sets : pair of lists, optional
        For "spectral_clip", two sets of the columns of `X` to pair with each other. Both `transform` and
        `transform_paired` then take the whole table.
    hidden : sequence of int
        The widths of the default network's layers.
    temperature : float, optional
        Of "scarf" (1 by default) and "global_contrastive" (0.3).
    validation_fraction : float
        The share of rows held out, up to 20,000, to stop early and to measure the eigenvalues. If it gives
        under 16, the training rows stand in and the eigenvalues are too high.
    average_views : bool
        Whether `transform` averages the network over 32 fixed views of a row (48 for a function), which
        gives the eigenfunctions of rows. False encodes the row itself, in one pass. Two towers and kernels
        need no average.

    Attributes
    ----------
    eigenvalues_ : ndarray
        Descending, one for each output. They are measured on held-out rows and lie from 0 to 1, except for
        "kernel", where they are the centred kernel's own. For "spectral_clip" they are the towers' squared
        canonical correlations.
    history_ : dict
        Arrays "step", "loss" and "held_out_loss", with an entry for each check. Step 0 is the untrained
        network. With a list, "held_out_loss" is the worst-served member's.
    weights_ : ndarray
        The minimax weight of each augmentation or prior.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from fewlabel import NeuralEncoder
    >>> X = load_wine().data
    >>> NeuralEncoder("scarf", n_components=2, max_steps=40).fit_transform(X).shape
    (178, 2)
    """

    eigenvalues_: Floats
    weights_: Floats
    _paired_featurizer: Featurizer | None
    _functions: tuple[NeuralFunction, ...]  # per tower

    _result = "_functions"
    _only_to_fit = ("objective",)

    def __init__(
        self,
        objective: Any = "spectral_contrastive",
        augmentation: Any = None,
        prior: Any = None,
        n_components: int = 16,
        network: Any = None,
        device: Any = "auto",
        *,
        column_sets: Any = None,
        hidden: Sequence[int] = (128, 128),
        max_steps: int = 1000,
        batch_size: int = 256,
        learning_rate: float = 5e-3,
        temperature: float | None = None,
        validation_fraction: float = 0.2,
        patience: int | None = 8,
        average_views: bool = True,
        preprocess: Any = "auto",
        memory: str | int = "2GB",
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None, *, paired: Any = None, kernel: Any = None) -> Self:
        """Train on the rows of a table, with numbers, categories, dates, text and gaps.

        Parameters
        ----------
        y : None
            Ignored.
        paired : table or array, optional
            For "spectral_clip", a second table whose row i belongs with row i of `X`. It is read with
            `preprocess="auto"`, unless that is None.
        kernel : dense or sparse array of shape (rows, rows), optional
            For the kernel objectives, in place of `prior`. The pairs that a sparse one does not store are
            unknown to "kernel", and 0 to "kernel_walk".
        """
        settings = RunSettings.of_encoder(self, paired, kernel)
        check_row_order(X=X, paired=paired, kernel=kernel)
        require_torch("Training a neural encoder")
        from fewlabel._neural import fitting, loop

        device, machine = loop.choose_device(self.device), self._machine()
        seed = seed_from(self.random_state)
        self._forget()
        matrix, layout = self._fit_columns(X, None, seed), self._featurizer.layout
        if len(matrix) < 2:
            raise InputError("X has only 1 sample, but an encoder needs at least 2 rows.")
        tables = [(matrix, layout), *self._fit_paired(paired, len(matrix), seed)]
        with single_threaded_blas():
            kernels: Sequence[similarities.Similarity] = []
            if kernel is not None:
                kernels = [similarities.from_matrix(kernel, len(matrix))]
            elif settings.objective in PRIORS:
                rows = Rows(matrix, machine, table=X, contents=self._featurizer.contents(X))
                kernels = similarities.from_priors(settings, rows, layout, seed)
            towers, alive, shares, history = fitting.learn(settings, tables, kernels, device, machine, seed)

        self._functions, self.weights_ = tuple(towers), shares
        self.eigenvalues_ = np.pad(alive, (0, self.n_components - len(alive)))
        collapsed = (
            f"The outputs collapsed to {len(alive)} of {self.n_components} dimensions, so the others are 0. "
            "If the rows vary in more ways than that, try a wider network or a lower learning_rate."
        )
        self._keep_history(history, *[collapsed] * (len(alive) < self.n_components))
        return self

    def transform(self, X: Any) -> Floats:
        """Encode rows.

        Returns
        -------
        ndarray of shape (rows, n_components)
            The eigenfunctions at those rows.
        """
        return self._encode(self._matrix(X), 0)

    def transform_paired(self, Z: Any) -> Floats:
        """Encode rows with the second tower of "spectral_clip".

        Parameters
        ----------
        Z : table or array
            Rows like `paired`, or like `X` if that was not given.

        Returns
        -------
        ndarray of shape (rows, n_components)
            Each column is the partner of that column of `transform`.
        """
        check_is_fitted(self)
        if len(self._functions) < 2:
            raise InputError(
                f"Only 'spectral_clip' has a second tower, not {self.objective!r}. Use transform."
            )
        if self._paired_featurizer is None:
            return self._encode(self._matrix(Z), 1)
        table, names = as_frame(Z), tuple(column.name for column in self._paired_featurizer.columns)
        if table.named and table.names != names:
            raise InputError(
                f"Z has the columns {list(table.names)}, but needs {list(names)}, in that order."
            )
        return self._encode(self._paired_featurizer.transform(Z), 1)

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def _fit_paired(self, paired: Any, n_rows: int, seed: int) -> list[Any]:
        self._paired_featurizer = None
        if paired is None:
            return []
        if (n_paired := as_frame(paired).n_rows) != n_rows:
            raise InputError(f"X has {n_rows} rows but paired has {n_paired}. Give one for each row of X.")
        # Rules name X's columns, so they cannot hold for another table.
        preprocess: Any = None if self.preprocess is None else "auto"
        self._paired_featurizer = fit_featurizer(paired, preprocess, None, seed)
        return [(self._paired_featurizer.transform(paired), self._paired_featurizer.layout)]

    def _encode(self, matrix: Floats, tower: int) -> Floats:
        rows = Rows(matrix, self._machine())
        return in_batches(self._functions[tower], rows, len(self.eigenvalues_), verbose=self.verbose)
