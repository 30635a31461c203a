"""The objectives, and the checked settings of one training run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from difflib import get_close_matches
from numbers import Integral
from typing import Any, Self

import numpy as np

from fewlabel._arguments import check_count, check_function, check_number
from fewlabel._arrays import Ints
from fewlabel._messages import InputError
from fewlabel.augment import Corrupt, Mask, _check_augmentation
from fewlabel.priors import Gaussian
from fewlabel.priors._base import label_free

# What each objective learns from unless told otherwise.
_OF_VIEWS = "spectral_contrastive", "barlow_twins", "vicreg", "scarf", "global_contrastive", "spectral_clip"
AUGMENTATIONS = dict.fromkeys(_OF_VIEWS, Corrupt(0.6)) | {"reconstruction": Mask(0.3)}
PRIORS = {"kernel_walk": Gaussian(), "kernel": Gaussian()}
OBJECTIVES = (*AUGMENTATIONS, *PRIORS)
TEMPERATURES = {"scarf": 1.0, "global_contrastive": 0.3}

# With a few outputs to spare, the last one wanted need not be told from its near ties during training.
_SPARE_OUTPUTS = 4
_FEWEST_HELD_OUT, _MOST_HELD_OUT = 16, 20_000


@dataclass(frozen=True)
class LoopSettings:
    """What any training needs: the estimator's parameters of the same names."""

    network: Any
    hidden: Sequence[int]
    max_steps: int
    batch_size: int
    learning_rate: float
    validation_fraction: float
    patience: int | None
    verbose: bool

    def __post_init__(self) -> None:
        check_count(self.max_steps, "max_steps", 1)
        check_count(self.batch_size, "batch_size", 2)
        if self.patience is not None:
            check_count(self.patience, "patience", 1)
        check_number(self.learning_rate, "learning_rate", above=0)
        check_number(self.validation_fraction, "validation_fraction", least=0, most=0.5)
        self._need("hidden", "the widths of the layers, such as (128, 128)", _are_widths)

    @classmethod
    def of(cls, estimator: object, **others: Any) -> Self:
        given: dict[str, Any] = {field.name: getattr(estimator, field.name, None) for field in fields(cls)}
        return cls(**given | others)

    def split(
        self, examples: Ints, rng: np.random.Generator, strata: Ints | None = None
    ) -> tuple[Ints, Ints]:
        """Those to train on and those held out, shuffled. With too few to spare, they are the same.

        Each of the `strata` gives up its own share, rounded down, so that none is missing from training.
        """
        order = rng.permutation(len(examples))
        shuffled, count = examples[order], min(round(self.validation_fraction * len(order)), _MOST_HELD_OUT)
        held = np.arange(len(order)) < count
        for stratum in () if strata is None else np.unique(strata):
            members = np.flatnonzero(np.asarray(strata)[order] == stratum)
            share = min(len(members) * count // len(order), len(members) - 1)
            held[members] = np.arange(len(members)) < share
        return (shuffled[~held], shuffled[held]) if held.sum() >= _FEWEST_HELD_OUT else (shuffled, shuffled)

    def _need(self, name: str, rule: str, holds: Callable[[Any], bool]) -> None:
        if not holds(value := getattr(self, name)):
            raise InputError(f"{name} must be {rule}, got {value!r}.")


@dataclass(frozen=True)
class RunSettings(LoopSettings):
    """Those of an encoder."""

    objective: str
    augmentation: Any
    prior: Any
    n_components: int
    column_sets: Any
    temperature: float | None
    average_views: bool
    own_loss: Any  # the user's objective; `objective` then only says where its pairs come from

    @classmethod
    def of_encoder(cls, encoder: Any, paired: Any, kernel: Any) -> Self:
        if isinstance(encoder.objective, type) or not callable(encoder.objective):
            settings = cls.of(encoder)
        else:
            walks = encoder.prior is not None or kernel is not None
            towers = encoder.column_sets is not None or paired is not None
            source = "kernel_walk" if walks else "spectral_clip" if towers else "barlow_twins"
            check_function(encoder.objective, "objective must be a function (a, b) -> loss", 2)
            settings = cls.of(encoder, objective=source, own_loss=encoder.objective)
        settings._check_sources(paired, kernel)
        return settings

    def __post_init__(self) -> None:
        if self.objective not in OBJECTIVES:
            close = get_close_matches(str(self.objective), OBJECTIVES, n=1)
            raise InputError(
                f"objective must be one of {', '.join(map(repr, OBJECTIVES))}, or a function (a, b) -> loss; "
                f"got {self.objective!r}." + "".join(f" Did you mean {name!r}?" for name in close)
            )
        super().__post_init__()
        self._need("hidden", "the widths of one or more layers, such as (128, 128)", bool)
        check_count(self.n_components, "n_components", 1)
        self._need("column_sets", "None or two lists of columns, such as (['a', 'b'], ['c'])", _are_sets)
        if self.temperature is not None:
            check_number(self.temperature, "temperature", above=0)
            if self.objective not in TEMPERATURES:
                raise InputError(f"{self._named} has no temperature. Leave it out.")

    def _check_sources(self, paired: Any, kernel: Any) -> None:
        """An argument that the objective would ignore is a mistake."""
        sources = {
            "augmentation": self.augmentation,
            "prior": self.prior,
            "column_sets": self.column_sets,
            "paired": paired,
            "kernel": kernel,
        }
        taken = ["prior", "kernel"] if self.objective in PRIORS else ["augmentation"]
        taken += ["column_sets", "paired"] * (self.objective == "spectral_clip")
        given = [name for name, value in sources.items() if value is not None]
        if len(given) > 1 or set(given) - set(taken):
            raise InputError(
                f"{self._named} learns from {' or '.join(taken)} alone, but got "
                f"{' and '.join(given)}. Leave one out, or choose another objective."
            )

    def augmentations(self) -> list[Any]:
        members = _members(self.augmentation, AUGMENTATIONS[self.objective], "augmentation")
        for member in members:
            _check_augmentation(member)
        return members

    def priors(self) -> list[Any]:
        members = _members(self.prior, PRIORS[self.objective], "prior")
        return [label_free(member, "NeuralEncoder") for member in members]

    def outputs(self, n_members: int) -> int:
        # Minimax weights are those for exactly n_components.
        return int(self.n_components) + _SPARE_OUTPUTS * (n_members == 1)

    @property
    def _named(self) -> str:
        return f"objective={self.objective!r}" if self.own_loss is None else "Your objective"


def _members(given: Any, default: Any, name: str) -> list[Any]:
    if not isinstance(given, list | tuple):
        return [default if given is None else given]
    if not given:
        raise InputError(f"{name} is an empty list. Give at least one, or None for {default}.")
    return list(given)


def _are_widths(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(n, Integral) and int(n) > 0 for n in value)


def _are_sets(value: Any) -> bool:
    if not isinstance(value, list | tuple):
        return value is None
    return len(value) == 2 and all(np.ndim(columns) == 1 and len(columns) for columns in value)
