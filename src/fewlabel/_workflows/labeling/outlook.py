"""One refit: a model of the labels so far, on a sample of the table, and all that the page takes from it."""

from dataclasses import dataclass, replace

import numpy as np

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._compute.machine import Machine
from fewlabel._io.source import Source
from fewlabel._io.table import Table
from fewlabel._learn.model.chunks import in_chunks
from fewlabel._learn.model.fitted_model import FittedModel
from fewlabel._report.sections.row_lists import most_doubtful
from fewlabel._report.wording import figure
from fewlabel._workflows.filling.fill_options import FillOptions
from fewlabel._workflows.filling.fit import TableFit, fit_table
from fewlabel._workflows.labeling.answers_file import Estimate
from fewlabel._workflows.labeling.row_cards import Guess
from fewlabel._workflows.passes.job import Job

_GUESSES = 9


@dataclass(frozen=True, eq=False)
class Outlook:
    fit: TableFit
    rows: Ints  # the sample's positions in the table, ascending
    blanks: Ints  # those of them without a label
    outputs: Floats  # per blank: the probabilities, or the quantity
    n_blanks: int  # of the whole table

    @classmethod
    def of(cls, table: Table, target: str, rows: Ints, labeled: Bools, options: FillOptions) -> "Outlook":
        sample = replace(table, cells=table.cells.take(rows), rows=table.rows[rows], mixed={})
        machine = Machine.from_settings(options.memory, None, options.device or "cpu")
        fit = fit_table(Job(Source.of(sample), memory=machine.memory), target, options)
        model, blanks = fit.model, np.flatnonzero(~labeled[rows])
        reader = model.reader
        outputs = in_chunks(model.outputs, reader.read(fit.problem.X, machine), reader.featurizer, blanks)
        return cls(fit, rows, rows[blanks], outputs, int((~labeled).sum()))

    @property
    def model(self) -> FittedModel:
        return self.fit.model

    @property
    def n_labeled(self) -> int:
        return len(self.rows) - len(self.blanks)

    @property
    def n_random(self) -> int:
        return self.n_labeled - int(self.fit.problem.labels.chosen.sum())

    def estimate(self) -> Estimate | None:
        assessment = self.fit.model.assessment
        if np.isnan(assessment.error):
            return None
        return Estimate(len(self.fit.model.labeled), assessment.error, *assessment.interval)

    def guesses(self, row: int) -> tuple[Guess, ...]:
        at = int(np.searchsorted(self.blanks, row))
        return self._guesses(self.outputs[at]) if row in self.blanks[at : at + 1] else ()

    def doubtful(self) -> dict[int, tuple[Guess, ...]]:
        """The rows whose labels are worth a second look, each with what is predicted without its label."""
        labeled = self.fit.model.labeled
        outputs = labeled.held_out[:, None] if labeled.probabilities is None else labeled.probabilities
        return {
            int(self.rows[labeled.positions[at]]): self._guesses(outputs[at]) for at in most_doubtful(labeled)
        }

    def _guesses(self, output: Floats) -> tuple[Guess, ...]:
        names = self.fit.model.class_names
        if not names:
            return (Guess(figure(output[0])),)
        return tuple(Guess(names[at], round(float(output[at]), 3)) for at in np.argsort(-output)[:_GUESSES])
