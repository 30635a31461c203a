"""Cross-validation for a target that is mostly blank."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator, KFold

from fewlabel._arrays import Ints
from fewlabel._messages import InputError
from fewlabel._target.label_arrays import (
    are_tags,
    as_units,
    check_row_order,
    of_one_type,
    tag_sets,
    values_and_mask,
)


class LabeledKFold(BaseCrossValidator):
    """Tests on labeled rows alone, and keeps every unlabeled row in every training fold.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds. Each holds a like share of every class or set of tags, or of the target's range.
    by_unit : bool, default=False
        Take scikit-learn's `groups=` as units, such as patients, whose labels are tested together.
    unlabeled : scalar, optional
        A value of `y` that also means "no label", such as scikit-learn's -1.
    random_state : int or None, default=0
        The seed.

    Examples
    --------
    >>> from fewlabel import LabeledKFold
    >>> y = ["a", "b", None, "a", "b", None]
    >>> [(len(train), len(test)) for train, test in LabeledKFold(2).split(y, y)]
    [(4, 2), (4, 2)]
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self, n_splits: int = 5, *, by_unit: bool = False, unlabeled: Any = None, random_state: int | None = 0
    ) -> None:
        self.n_splits = KFold(n_splits).n_splits
        self.by_unit = by_unit
        self.unlabeled = unlabeled
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Give the number of folds.

        Parameters
        ----------
        X, y, groups : object
            Ignored.

        Returns
        -------
        int
            `n_splits`.
        """
        return self.n_splits

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn's metadata routing to pass `groups` only under `by_unit`.

        Returns
        -------
        MetadataRequest
            What `split` asks for.
        """
        requests = super().get_metadata_routing()
        if not self.by_unit:
            requests.split.add_request(param="groups", alias=False)
        return requests

    def _iter_test_indices(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[Ints]:
        if self.by_unit and groups is None:
            raise InputError("LabeledKFold(by_unit=True) needs each row's unit. Pass them as groups=.")
        if groups is not None and not self.by_unit:
            raise InputError(
                "LabeledKFold does not use groups=, and scikit-learn does not pass it on to the estimator. "
                "Give the groups of a robust model as sensitive_features=, or set by_unit=True to "
                "keep each group's labels in one fold."
            )
        check_row_order(X=X, y=y, groups=groups)
        if are_tags(y):
            y = [None if each is None else str(sorted(each)) for each in tag_sets(y)]
        values, known = values_and_mask(y, self.unlabeled)
        labeled = np.random.default_rng(self.random_state).permutation(np.flatnonzero(known))
        in_order = labeled[np.argsort(of_one_type(values[labeled]), kind="stable")]
        # Units are numbered as they first come, so dealing them out spreads the classes too.
        units = np.arange(len(labeled)) if groups is None else as_units(groups, len(known), in_order)
        if (count := len(np.unique(units))) < self.n_splits:
            what = "labels" if groups is None else "units with a label"
            raise InputError(f"y has {count} {what}, too few for {self.n_splits} folds. Lower n_splits.")
        for fold in range(self.n_splits):
            yield in_order[units % self.n_splits == fold]
