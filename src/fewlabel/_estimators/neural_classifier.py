"""Classes from a neural network that is trained under a risk."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._compute.machine import require_torch, single_threaded_blas
from fewlabel._estimators.base import NeuralEstimator, seed_from
from fewlabel._learn.assess.support import Support
from fewlabel._learn.model.predictor import in_batches
from fewlabel._learn.model.row_reader import LazyRows, in_chunks
from fewlabel._learn.select.objective import Objective
from fewlabel._messages import InputError
from fewlabel._neural.networks import Network
from fewlabel._neural.run_settings import LoopSettings
from fewlabel._spectral.rows import Rows
from fewlabel._stored import listed
from fewlabel._target import label_arrays
from fewlabel._target.label_arrays import named_groups
from fewlabel._target.leakage import GivenLabels
from fewlabel.losses import _margin_loss
from fewlabel.risks import Mean


@listed("NeuralClassifier")
class NeuralClassifier(ClassifierMixin, NeuralEstimator):
    """Trains a network on the labeled rows under a risk: group DRO, CVaR, χ², DORO or your own.

    It suits thousands of labels; with fewer, `SpectralClassifier` is more accurate. Rows without a label only
    help to scale the columns. Training needs PyTorch; with the default network, predicting does not.

    Parameters
    ----------
    risk : risk, optional
        Whose errors matter: see `fewlabel.risks`. None is the mean. It weights, and trims, each batch.
    loss : {"logistic", "polynomial"} or callable, default="logistic"
        A function maps an array of margins to their losses, or to (losses, derivatives): see
        `fewlabel.losses`. A saved model predicts without it.
    hidden : sequence of int, default=(128, 128)
        The widths of the default network's layers. () trains only the last layer, as suits pretrained
        vectors.
    validation_fraction : float, default=0.2
        The share of each class and group that is held out, to keep the network with the lowest risk. If it
        gives under 16 rows, the training rows stand in.
    unlabeled : scalar, optional
        A value of `y` that also means "no label", such as scikit-learn's -1.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted classes, in the labels' own type.
    history_ : dict
        Arrays with an entry for each check: "step", the risks "loss" and "held_out_loss", and on the
        held-out rows "accuracy" and "worst_group_accuracy". Step 0 is the untrained network.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from fewlabel import NeuralClassifier, risks
    >>> X, y = load_wine(return_X_y=True)
    >>> doro = risks.Trimmed(risks.CVaR(0.5), drop=0.05)
    >>> NeuralClassifier(doro, max_steps=60).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.85
    True
    """

    classes_: np.ndarray
    _network: Network
    _support: Support
    _shares: Floats

    _result = "_network"
    _only_to_fit = ("loss",)

    def __init__(
        self,
        risk: Any = None,
        *,
        loss: Any = "logistic",
        network: Any = None,
        hidden: Sequence[int] = (128, 128),
        max_steps: int = 1000,
        batch_size: int = 256,
        learning_rate: float = 3e-3,
        validation_fraction: float = 0.2,
        patience: int | None = 8,
        preprocess: Any = "auto",
        unlabeled: Any = None,
        device: Any = "auto",
        memory: str | int = "2GB",
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        sensitive_features: Any = None,
        validation: Any = None,
    ) -> Self:
        """Train on the rows that have a label. Their columns may be of any kind, or pretrained vectors.

        Parameters
        ----------
        sensitive_features : array-like or table, optional
            The groups that a group risk serves, and that `history_` reports on.
        validation : array-like of bool, of shape (n_rows,), optional
            True for the rows to hold out, such as those with trusted labels, in place of a random share.
        """
        self._forget()
        settings, loss = LoopSettings.of(self), _margin_loss(self.loss)
        require_torch("Training a neural classifier")
        from fewlabel._neural import from_labels, loop

        device, seed = loop.choose_device(self.device), seed_from(self.random_state)
        per_row = {"sample_weight": sample_weight, "sensitive_features": sensitive_features}
        label_arrays.check_row_order(X=X, y=y, **per_row, validation=validation)
        values, known = label_arrays.values_and_mask(y, self.unlabeled)
        if self.unlabeled is None:
            label_arrays.warn_of_marker(values, known)
        matrix, weights = self._fit_columns(X, known, seed), label_arrays.as_weights(sample_weight, known)
        label_arrays.check_enough_labels(weights)
        used = weights > 0
        self.classes_, codes = label_arrays.encode_classes(values, known)
        matrix = self._without_leaks(X, matrix, GivenLabels(known, codes), seed)
        codes, n_classes = codes[used[known]], len(self.classes_)
        label_arrays.check_two_classes(self.classes_, codes)
        groups = (
            None if sensitive_features is None else named_groups(sensitive_features, len(matrix))[1][used]
        )
        objective = Objective(Mean() if self.risk is None else self.risk, groups=groups)
        cells: Ints = np.zeros(len(codes), int) if groups is None else groups
        cells = np.unique(cells * n_classes + codes * objective.per_class, return_inverse=True)[1]
        inputs = self._inputs(self._rows(X, len(matrix)).subset(np.flatnonzero(used)))
        layout, added = self._featurizer.layout, inputs.shape[1] - matrix.shape[1]
        labeled = from_labels.Examples(inputs, codes, cells, weights[used] / weights.max())

        with single_threaded_blas():
            network, history, accuracies = from_labels.learn_classes(
                settings,
                labeled,
                None if validation is None else _held_out(validation, used),
                replace(layout, continuous=np.pad(layout.continuous, (0, added), constant_values=True)),
                n_classes,
                (objective.risk, loss),
                device,
                self._machine(),
                seed,
            )
        self._support = Support(matrix.min(axis=0)[self._plain], matrix.max(axis=0)[self._plain], None, 0.0)
        self._shares = np.bincount(codes, labeled.weights, n_classes) / labeled.weights.sum()
        self._network = network
        self._keep_history(history, accuracy=accuracies[:, 0], worst_group_accuracy=accuracies[:, 1])
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Predict the softmax of the network's outputs, which is not calibrated.

        A row far outside the range of the training rows gets the classes' shares.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            A column for each of `classes_`.
        """
        rows = self._rows(X, self._check_columns(X))
        work = partial(in_batches, self._probabilities, outputs=len(self.classes_))
        return in_chunks(work, rows, self._featurizer, verbose=self.verbose)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the likeliest class of each row.

        Returns
        -------
        ndarray of shape (n_rows,)
            Classes, in the labels' own type.
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the accuracy on the rows that have a label.

        Returns
        -------
        float
            The weighted share of them that is predicted rightly.
        """
        labels, predicted, weights = self._scored(X, y, sample_weight)
        return float(np.average(1 - label_arrays.mistakes(labels, predicted), weights=weights))

    @property
    def _plain(self) -> Bools:
        """The matrix columns that have a range to leave. A text in new words is not out of range."""
        layout = self._featurizer.layout
        return ~np.isin(layout.source, layout.content_columns)

    def _rows(self, X: Any, n_rows: int) -> LazyRows:
        return LazyRows(X, n_rows, self._featurizer, self._machine())

    def _inputs(self, rows: Rows) -> Floats:
        """The numeric matrix, then the embeddings of texts, photos and vectors."""
        embedded = (
            source.vectors(rows.contents, rows.machine) for source in self._featurizer.layout.embedded
        )
        return np.hstack([rows.matrix, *embedded])

    def _probabilities(self, rows: Rows) -> Floats:
        familiarity = self._support.familiarity(Rows(rows.matrix[:, self._plain], rows.machine))[:, None]
        logits = np.nan_to_num(self._network(self._inputs(rows), precise=True)).astype(float)
        return familiarity * softmax(logits, axis=1) + (1 - familiarity) * self._shares


def _held_out(validation: Any, used: Bools) -> Bools:
    mask = np.asarray(validation)
    if mask.shape != used.shape or mask.dtype != bool or mask[used].all() or not mask[used].any():
        raise InputError(
            f"validation must be True or False for each of the {len(used):,} rows, with labeled rows of both."
        )
    return mask[used]
