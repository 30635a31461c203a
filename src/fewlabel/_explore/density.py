"""Fitting a density to a table's numbers, and what `density` writes from it."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from sklearn.exceptions import ConvergenceWarning

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.cells import counted
from fewlabel._columns.column_types import Number, TypeInference
from fewlabel._columns.frame import as_frame
from fewlabel._columns.quantities import read_numbers
from fewlabel._estimators.psd_density import PSDDensity
from fewlabel._io.table import NO_ROWS, Table
from fewlabel._jobs.features import columns_in
from fewlabel._jobs.opening import open_job
from fewlabel._jobs.options import DensityOptions
from fewlabel._messages import InputError
from fewlabel._wording import listed

ADDED = "log_density"
_UNUSUAL_ROWS = 5


@dataclass(frozen=True)
class DensitySummary:
    output: str
    plot: str | None
    columns: tuple[str, ...]
    rows: int
    fitted: int
    sampled: int | None
    unusual: tuple[int, ...]  # rows of the input, as a spreadsheet numbers them; the least likely first
    notices: tuple[str, ...]

    def lines(self) -> Iterator[str]:
        done = f"Drew {counted(self.sampled, 'synthetic row')}" if self.sampled else f"Added {ADDED!r}"
        yield f"{done}. Wrote {self.output}{f' and {self.plot}' if self.plot else ''}"
        yield f"  Fitted to     {counted(self.fitted, 'row')} of {listed(self.columns, 8)}"
        yield f"  Least likely  rows {', '.join(map(str, self.unusual))}"


def model_density(path: Path, options: DensityOptions) -> DensitySummary:
    sample, plot = options.sample, options.plot
    tag = "sample" if sample else "density"
    with open_job(path, options.reading(), options, tag, [], [plot], whole=True, same_rows=not sample) as job:
        table = job.source.whole()
        columns, notices = _read_columns(table, options)
        complete = _complete_rows(columns, notices)
        numbers = np.column_stack(list(columns.values()))[complete]
        X = pa.table(list(numbers.T), names=list(columns))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            model = PSDDensity(random_state=options.seed, verbose=options.progress).fit(X)
        if any(warning.category is ConvergenceWarning for warning in caught):
            notices.append(f"The fit stopped up to {model.gap_:.2g} nats per row short of the best one.")
        logs = model.score_samples(X)
        unusual = np.argsort(logs, kind="stable")[:_UNUSUAL_ROWS]

        if sample:
            drawn = map(_rounded_like, model.sample(sample, options.seed).T, numbers.T)
            cells = pa.table(list(drawn), names=model.columns_)
            result = replace(table, cells=cells, rows=np.arange(sample) + 2, mixed={}, copied=NO_ROWS)
        else:
            scores = np.full(len(table), np.nan)
            scores[complete] = logs.round(4)
            result = table.with_column(ADDED, pa.array(scores, from_pandas=True))
        notices += job.save(result)
        if plot:
            from fewlabel._report.plots import plot_density

            notices += plot_density(model, numbers, unusual, plot)
    return DensitySummary(
        output=str(job.output),
        plot=str(plot) if plot else None,
        columns=model.columns_,
        rows=len(table),
        fitted=len(complete),
        sampled=sample,
        unusual=tuple(table.rows[complete[unusual]].tolist()),
        notices=tuple(notices),
    )


def _complete_rows(columns: dict[str, Floats], notices: list[str]) -> Ints:
    """A row with gaps has a density in fewer columns, which cannot be ranked beside the others."""
    gaps = {name: ~np.isfinite(values) for name, values in columns.items()}
    has_gap = np.logical_or.reduce(list(gaps.values()))
    if has_gap.any():
        worst = max(gaps, key=lambda name: np.count_nonzero(gaps[name]))
        notices.append(f"Left out, for a gap: {counted(has_gap.sum(), 'row')}. Most gaps are in {worst!r}.")
    if np.count_nonzero(~has_gap) < 2:
        raise InputError(
            "Fewer than 2 rows have a number in every column. Add rows, or choose fewer `columns=`."
        )
    return np.flatnonzero(~has_gap)


def _read_columns(table: Table, options: DensityOptions) -> tuple[dict[str, Floats], list[str]]:
    """The columns to model, by name, and notices."""
    chosen = columns_in(table, options.columns, "columns")
    ignored = columns_in(table, options.ignore, "ignore")
    names = [name for name in chosen or table.names if name not in ignored and (chosen or name != ADDED)]
    columns, left_out = {}, []
    notices: list[str] = list(table.notices)
    if names:
        source = as_frame(table.cells.select(names))
        rules = replace(options.rules(table), keep=names if chosen else (), ignore=(), encoder="none")
        verdicts = TypeInference(source, rules, None, options.seed).column_types()
        for at, (name, verdict) in enumerate(zip(names, verdicts, strict=True)):
            if isinstance(verdict.encoder, Number):
                columns[name] = read_numbers(source, at, verdict.encoder.form, rules.missing)
                notices += [guess.about(f"Column {name!r}") for guess in verdict.guesses]
            elif chosen:
                raise InputError(
                    f"`columns=`: {name!r} does not hold varied numbers ({verdict.detail}). Leave it out."
                )
            else:
                left_out.append(f"{name!r} ({verdict.kind})")
    if not columns:
        raise InputError("No column of measurements is left for a density. Name some with `columns=`.")
    if left_out:
        notices.append(f"Only measurements are modelled, so not {listed(left_out, 6)}.")
    if ADDED in table.names:
        notices.append(f"The table has a {ADDED!r} column already. New values take its place.")
    return columns, notices


def _rounded_like(draws: Floats, column: Floats) -> pa.Array:
    """Whole numbers stay whole. Others keep digits down to a hundredth of the usual step between values."""
    if (column == column.round()).all() and np.abs(draws).max() < 2**53:
        return pa.array(draws.round().astype(np.int64))
    step = np.median(np.diff(np.unique(column)))
    return pa.array(draws.round(int(np.clip(2 - np.floor(np.log10(step)), -300, 300))))
