"""Whether the figures that a model gives about itself hold on test rows."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise, product
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from tasks import add_task_arguments, geometric_ratio, run_study, split, table_files, tasks

import fewlabel
from fewlabel import priors
from fewlabel._estimators.few_labels import fitted_model
from fewlabel._learn.model.conclusions import WORTH_A_LOOK, bound_for, doubling_for
from fewlabel._verdict.grouping import Grouping
from fewlabel._verdict.judge import judge
from fewlabel._verdict.totals import Tally, estimate_totals

LABELS_ONLY = [
    priors.Relevance(),
    priors.Relevance(space="curves"),
    priors.Trees(),
    priors.Laplace(space="ranks"),
    priors.Matern(),
    priors.Linear(space="ranks"),
    priors.Linear(),
]


def plain_width(task, model) -> float:
    """Of a 90% Wilson or percentile-bootstrap interval on the same held-out predictions."""
    held_out, given = model.held_out_[: task.labels], task.truth[: task.labels].to_numpy()
    if task.classify:
        low, high = binomtest(int((held_out != given).sum()), task.labels).proportion_ci(0.9, "wilson")
        return high - low
    draws = np.random.default_rng(0).choice((held_out - given) ** 2, (1000, task.labels))
    return float(np.ptp(np.quantile(np.sqrt(draws.mean(axis=1)), [0.05, 0.95])))


def promises(task) -> dict:
    kind = fewlabel.SpectralClassifier if task.classify else fewlabel.SpectralRegressor
    model, truth = kind().fit(task.X, task.y), task.y_test.to_numpy()
    unit = 1 if task.classify else truth.std()
    if task.classify:
        covered = (model.predict_set(task.X_test) & (truth[:, None] == model.classes_)).any(axis=1)
    else:
        low, high = model.predict_interval(task.X_test).T
        covered = (low <= truth) & (truth <= high)
    low, high = model.assessment_.interval
    return task.key | {
        "task": "classes" if task.classify else "quantities",
        "error": task.error(model.predict(task.X_test)),
        "labels_only": task.error(
            kind(LABELS_ONLY, fewlabel.filters.Identity()).fit(task.X, task.y).predict(task.X_test)
        ),
        "estimate": model.assessment_.error / unit,
        "low": low / unit,
        "high": high / unit,
        "width": (high - low) / plain_width(task, model),
        "helped": model.assessment_.unlabeled_helped,
        "coverage": covered.mean(),
    }


def describe_promises(name, results) -> None:
    yes, big_gain = results["helped"] == "yes", results["error"] <= 0.8 * results["labels_only"]
    agrees = results["error"] < results["labels_only"]
    print(f"{name}: {len(results)} tasks")
    held = results["error"].between(results["low"], results["high"])
    print(f"  interval holds the test error   {held.mean():.3f}")
    print(f"  median width / plain width      {results['width'].median():.2f}")
    print(f"  median estimate / test error    {(results['estimate'] / results['error']).median():.3f}")
    print(f"  'yes' and the test rows agree   {(yes & agrees).sum()} of {yes.sum()}")
    print(f"  cut by a fifth and said 'yes'   {(yes & big_gain).sum()} of {big_gain.sum()}")
    print(f"  mean coverage at 0.9            {results['coverage'].mean():.3f}")


def intervals(parser):
    """Do the error interval, the verdict on unlabeled rows, the sets and the intervals keep their word?"""
    add_task_arguments(parser)
    parser.add_argument("--out", help="write one row per task to this CSV file")
    args = parser.parse_args()
    results = pd.DataFrame(map(promises, tasks(args.folders, args.seeds, only=args.only)))
    results = results.dropna(subset="estimate")  # The study `ways` counts those that are withheld.
    if args.out:
        results.to_csv(args.out, index=False)
    for name, part in [("all", results), *results.groupby("task")]:
        describe_promises(name, part)


LABEL_COUNTS, RANDOM = (50, 100, 200), 50
MAX_ERRORS = (0.05, 0.1)


def fit(task, y, **more):
    return (fewlabel.SpectralClassifier if task.classify else fewlabel.SpectralRegressor)().fit(
        task.X, y, **more
    )


def total_errors(task, model, answers) -> dict:
    """Errors are summed over the classes, or in deviations of the quantity."""
    tally = Tally.of_sample(model, answers, task.labels + len(answers), len(answers))
    found, given = estimate_totals(model, tally, Grouping(), None)[0], task.truth[: task.labels]
    if task.classify:
        names, shares = [total.value for total in found], [total.share for total in found]
        truth, alone = (each.value_counts(normalize=True)[names].to_numpy() for each in (task.truth, given))
        estimate, unit = np.array(shares), 1
    else:
        truth, alone, estimate, unit = task.truth.mean(), given.mean(), found[0].mean, task.truth.std()
    low, high = np.array([total.interval for total in found]).T
    return {
        "total_error": np.abs(estimate - truth).sum() / unit,
        "labels_error": np.abs(alone - truth).sum() / unit,
        "total_held": np.mean((low <= truth) & (truth <= high)),
    }


def stated_errors(model, confidence, unfamiliar, wrong) -> dict:
    running = np.cumsum(wrong[np.argsort(-confidence, kind="stable")]) / np.arange(1, len(wrong) + 1)
    found = {}
    for most in MAX_ERRORS:
        safe = bound_for(model, most).safe(confidence) & ~unfamiliar
        found[f"broken {most}"] = float(wrong[safe].sum() > most * safe.sum())
        found[f"filled {most}"] = safe.mean()
        found[f"hindsight {most}"] = (np.flatnonzero(running <= most).max(initial=-1) + 1) / len(wrong)
    return found


def with_random_labels(task) -> dict:
    estimator, blanks = fit(task, task.y), task.X[task.labels :]
    model, found = fitted_model(estimator), {}
    answers = estimator._results(partial(model.answers, coverage=0.9), blanks)
    if task.classify:
        wrong = model.task.decode(answers["value"]) != task.truth[task.labels :].to_numpy()
        found = stated_errors(model, answers["confidence"], answers["unfamiliar"], wrong)
    doubling = doubling_for(model)
    least, most = doubling.gain if doubling else (np.nan, np.nan)
    error = task.error(estimator.predict(task.X_test))
    return (
        task.key | found | total_errors(task, model, answers) | {"error": error, "least": least, "most": most}
    )


def at_each_label_count(task) -> list[dict]:
    rows = [with_random_labels(replace(task, labels=count)) for count in LABEL_COUNTS]
    for fewer, more in pairwise(rows):
        fewer["gain"] = round(1 - more["error"] / fewer["error"], 2) if fewer["error"] else 0.0
    return rows


def describe_random(results) -> None:
    ratio = results["total_error"].sum() / results["labels_error"].sum()
    print(
        f"  totals: error / the labels' alone {ratio:.2f}, intervals hold {results['total_held'].mean():.3f}"
    )
    doubled = results.dropna(subset=["gain", "least"])
    below, above = (doubled["gain"] < doubled["least"]).sum(), (doubled["gain"] > doubled["most"]).sum()
    print(f"  doubling: of {len(doubled)} gains, {below} below the range and {above} above")
    for most in MAX_ERRORS if (results["task"] == "classes").any() else ():
        broken, at_most = results[f"broken {most}"].dropna(), results[results["labels"] == LABEL_COUNTS[-1]]
        share = at_most[f"filled {most}"].sum() / at_most[f"hindsight {most}"].sum()
        print(f"  max_error={most}: {broken.sum():.0f} of {len(broken)} broken, filled/hindsight {share:.2f}")


def totals(parser):
    """Do the totals, the stated error and the worth of more labels hold on random labels?"""
    add_task_arguments(parser, seeds=(1,))
    parser.add_argument("--out", type=Path, help="keep one row per task in this CSV file, and resume from it")
    args = parser.parse_args()
    rows = pd.read_csv(args.out).to_dict("records") if args.out and args.out.exists() else []
    for task in tasks(args.folders, args.seeds, (RANDOM,), args.only):
        if not any((row["table"], row["seed"]) == (task.table, task.seed) for row in rows):
            rows += [
                row | {"task": "classes" if task.classify else "quantities"}
                for row in at_each_label_count(task)
            ]
            if args.out:
                pd.DataFrame(rows).to_csv(args.out, index=False)
    results = pd.DataFrame(rows)
    for name, part in [("all", results), *results.groupby("task")]:
        print(f"{name}: {len(part)} tasks")
        describe_random(part)


class Sitting:
    """A table whose labels come in one way or another. The first `RANDOM` rows are a random sample."""

    def __init__(self, task, effort):
        self.task, self.effort, self.rng = task, effort, np.random.default_rng(task.seed)
        # The labels lie all over the table, so their places give nothing away.
        self.places, self.at = self.rng.permutation(len(task.X)), np.arange(len(task.X))

    def fit(self, labeled, chosen=None, *, order=None, y=None, first=None, spot_checks=None):
        order = self.places if order is None else order
        X, truth = (each.take(order).reset_index(drop=True) for each in (self.task.X, self.task.truth))
        y = (self.task.truth if y is None else y).where(labeled).take(order).reset_index(drop=True)
        marks = {"chosen": chosen, "first_labels": first, "spot_checks": spot_checks}
        marks = {name: np.asarray(each)[order] for name, each in marks.items() if each is not None}
        return estimator(self.task, self.effort).fit(X, y, **marks), X, y, truth

    @cached_property
    def surest_first(self):
        model, X = self.fit(self.at < RANDOM)[0], self.task.X[RANDOM:]
        doubt = (
            -model.predict_proba(X).max(axis=1) if self.task.classify else np.diff(model.predict_interval(X))
        )
        return RANDOM + np.argsort(doubt.ravel(), kind="stable")

    def beside_random(self, rows, n_random=RANDOM):
        chosen = np.isin(self.at, rows) & (self.at >= n_random)
        return self.fit(chosen | (self.at < n_random), chosen)

    def suggested(self, count, n_random):
        y, task = self.task.truth.where(self.at < n_random), "classify" if self.task.classify else "regress"
        return self.beside_random(fewlabel.suggest(self.task.X, y, count, task=task), n_random)

    def searched(self):
        """The rows around three places in the order of one column, as a search for a word finds them."""
        starts = self.rng.integers(len(self.at) - 30, size=(3, 1))
        return self.sorted_rows[starts + np.arange(30)].ravel()

    @cached_property
    def sorted_rows(self):
        column = self.task.X[self.rng.choice(self.task.X.columns)]
        return column.sort_values(kind="stable").index.to_numpy()

    def with_rare(self):
        """Unmarked: 15 rows of the rarest class that has 30, or of a quantity's top tenth."""
        truth = self.task.truth
        counts = truth.value_counts()
        rare = (
            truth == counts.index[max((counts >= 30).sum() - 1, 0)]
            if self.task.classify
            else truth >= truth.quantile(0.9)
        )
        return self.fit(
            (self.at < RANDOM) | np.isin(self.at, np.flatnonzero(rare & (self.at >= RANDOM))[:15])
        )

    def first_of_sorted(self, n_spot_checks=0):
        first = np.isin(self.at, self.sorted_rows[:100])
        checks = np.isin(self.at, np.flatnonzero(~first)[:n_spot_checks])
        return self.fit(first | checks, order=self.sorted_rows, spot_checks=checks)

    def reviewed(self):
        """Of 200 labels, each that the model doubts is changed to its guess."""
        model, labeled = self.fit(self.at < 200, order=self.at)[0], self.at < 200
        doubted = np.nan_to_num(model.label_doubt_) >= WORTH_A_LOOK
        y, first = self.task.truth.mask(doubted, model.held_out_), self.task.truth.where(doubted)
        return self.fit(labeled, y=y, first=first)


WAYS = {
    "20 random": lambda sitting: sitting.fit(sitting.at < 20),
    "50 random": lambda sitting: sitting.fit(sitting.at < 50),
    "200 random": lambda sitting: sitting.fit(sitting.at < 200),
    "first 100, shuffled": lambda sitting: sitting.fit(sitting.at < 100, order=sitting.at),
    "50 and 100 suggested": lambda sitting: sitting.suggested(100, RANDOM),
    "50 and the easier half": lambda sitting: sitting.beside_random(
        sitting.surest_first[: len(sitting.at) // 2]
    ),
    "50 and 90 searched": lambda sitting: sitting.beside_random(sitting.searched()),
    "5 and 90 searched": lambda sitting: sitting.beside_random(sitting.searched(), 5),
    "200, reviewed": Sitting.reviewed,
    "50 and 15 rare": Sitting.with_rare,
    "first 100, sorted": Sitting.first_of_sorted,
    "sorted, and a spot check": lambda sitting: sitting.first_of_sorted(RANDOM),
}
DOUBLED = ("50 random", "first 100, shuffled", "200 random")  # Each has the labels of the one before.


def what_holds(task, estimator, X, y, truth) -> dict:
    """The verdict against the truth of the rows that are filled. The labels count as they stand."""
    model, blank = fitted_model(estimator), y.isna().to_numpy()
    answers = estimator._results(partial(model.answers, coverage=0.9), X[blank])
    verdict = judge(model, Tally.of_sample(model, answers, len(X), blank.sum()), "target")
    if verdict.withheld:
        return {"withheld": 1, "error": 1, "totals": 1}
    predicted, whole, found = model.task.decode(answers["value"]), y.fillna(truth), {}
    if task.classify:
        wrong = predicted != truth[blank].to_numpy()
        error, totals = wrong.mean(), [np.mean(whole == total.value) for total in verdict.totals]
        found = {
            "broken": stated_errors(model, answers["confidence"], answers["unfamiliar"], wrong)["broken 0.1"]
        }
    else:
        error, totals = np.sqrt(np.mean((predicted - truth[blank]) ** 2)), [whole.mean()]
    low, high = np.array([total.interval for total in verdict.totals]).T
    held = {
        "error": verdict.interval[0] <= error <= verdict.interval[1],
        "totals": np.mean((low - 1e-9 <= totals) & (totals <= high + 1e-9)),
    }
    lowest, highest = verdict.doubling.error if verdict.doubling else (np.nan, np.nan)
    return {"withheld": 0, **held, **found, "true": error, "lowest": lowest, "highest": highest}


def ways(parser):
    """However the labels came, do the error and the totals hold, or are they withheld?"""
    add_task_arguments(parser, seeds=(3,))
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--rows", type=int, default=1200, help="of each table")
    parser.add_argument("--effort", default="fast")
    parser.add_argument("--out", help="write one row per task and way to this CSV file")
    args, rows = parser.parse_args(), []
    for seed, folder in product(args.seeds, args.folders):
        for task in (split(path, seed, RANDOM, args.rows) for path in table_files(folder, args.only)):
            sitting = Sitting(task, args.effort)
            for way in args.ways:
                with suppress(fewlabel.InputError):  # The labels are all of one class.
                    found = what_holds(task, *WAYS[way](sitting))
                    rows.append({"table": task.table, "seed": seed, "way": way, **found})
            if args.out:
                pd.DataFrame(rows).to_csv(args.out, index=False)
    results = pd.DataFrame(rows).set_index(["way", "table", "seed"]).astype(float).sort_index()
    for fewer, twice in pairwise(way for way in DOUBLED if way in args.ways):
        both = results.loc[fewer, ["lowest", "highest"]].join(results.loc[twice, "true"]).dropna()
        held = both["true"].between(both["lowest"], both["highest"]).sum()
        print(f"Doubling {fewer}: the error that is left is in its range on {held} of {len(both)} tasks")
    results = results.drop(columns=["true", "lowest", "highest"])
    by_way = results.groupby("way")
    print("The share of tasks that are withheld; that hold or are withheld; and that break --max-error 0.1")
    print(by_way.mean().assign(tasks=by_way.size()).round(3).to_string(), results.mean().round(3), sep="\n")


TEXTS = 300


def subjects(args) -> None:
    """Each table of texts against the texts of all the others. `index.csv` names the `text_columns`."""
    texts = {}
    for path in (path for folder in args.folders for path in table_files(folder, args.only)):
        task = split(path, args.seeds[0], 200, pool_rows=2500, test_rows=1000)
        columns = pd.read_csv(path.with_name("index.csv"), index_col="name")["text_columns"][path.stem]
        own = [name for name in task.X if name in columns.split(";")]
        X, X_test = (part[own].apply(joined, axis=1).to_frame("text") for part in (task.X, task.X_test))
        texts[path.stem] = replace(task, X=X, X_test=X_test)
    results = []
    for name, task in texts.items():
        model = estimator(task, args.effort).fit(task.X, task.y)
        others = [other.X_test.iloc[:TEXTS, 0] for key, other in texts.items() if key != name]
        foreign = pd.concat(others, ignore_index=True).to_frame(task.X.columns[0])
        result = {"table": name, "same": model.unfamiliar(task.X_test).mean()}
        result["other"] = model.unfamiliar(foreign).mean()
        if task.classify:
            result["other above 0.9"] = (model.predict_proba(foreign).max(axis=1) > 0.9).mean()
        results.append(result)
    show(pd.DataFrame(results).set_index("table"))


def tables(args) -> None:
    """What the checks cost on rows from the same source."""
    results = []
    for task in tasks(args.folders, args.seeds, only=args.only):
        model = estimator(task, args.effort).fit(task.X, task.y)
        result = task.key | {"flagged": model.unfamiliar(task.X_test).mean()}
        for size in 30, len(task.X_test):
            warnings = fewlabel.predict(model, task.X_test[:size]).summary["warnings"]
            result["false drift, few rows" if size == 30 else "false drift, many"] = bool(warnings)
        if task.classify:
            fitted = fitted_model(model)
            for name, novelty in ("with", fitted.predictor.novelty), ("without", None):
                model._model = replace(fitted, predictor=replace(fitted.predictor, novelty=novelty))
                start, probabilities = process_time(), model.predict_proba(task.X_test)
                result[f"seconds {name}"] = process_time() - start
                result[f"brier {name}"] = task.brier(probabilities, model.classes_)
        results.append(result)
    results = pd.DataFrame(results).set_index(["table", "labels", "seed"])
    show(results)
    print(f"Brier ratio {geometric_ratio(results['brier with'], results['brier without']):.3f}")


def typos(args) -> None:
    """The first label that is not zero, typed 100 times too large."""
    results = []
    for task in tasks(args.folders, args.seeds, only=args.only):
        if not task.classify:
            typed = task.y * np.where(task.y.index == np.flatnonzero(task.y)[0], 100, 1)
            clean, spoilt = (estimator(task, args.effort).fit(task.X, y) for y in (task.y, typed))
            ratio = task.error(spoilt.predict(task.X_test)) / task.error(clean.predict(task.X_test))
            false = "likely-typo" in codes(clean)
            results.append(task.key | {"ratio": ratio, "within 1.3": ratio <= 1.3, "false alarm": false})
    show(pd.DataFrame(results).set_index(["table", "labels", "seed"]))


def tails(args) -> None:
    """Of 20 runs on made-up targets, how many intervals hold the RMSE of 2,000 new rows."""
    results = []
    for seed in range(20):
        rng = np.random.default_rng([args.seeds[0], seed])
        X, noise = rng.normal(size=(2500, 4)), rng.normal(size=2500)
        targets = {
            "log-normal": np.exp(0.7 * X[:, 0] + 0.4 * X[:, 1] + 0.7 * noise),
            "zero-inflated": (rng.logistic(size=2500) < 1.5 * X[:, 0] - 0.8)
            * np.exp(X[:, 1] / 2 + 0.8 * noise),
            "multiplicative": np.exp(0.6 * X[:, :3].sum(axis=1) + 0.2 * noise),
        }
        for (name, y), labels in ((target, n) for target in targets.items() for n in (50, 200)):
            given = np.where(np.arange(500) < labels, y[:500], np.nan)
            model = fewlabel.SpectralRegressor(effort=args.effort).fit(X[:500], given)
            (low, high), error = (
                model.assessment_.interval,
                np.sqrt(np.mean((model.predict(X) - y)[500:] ** 2)),
            )
            results.append(
                {"target": name, "labels": labels, "held or withheld": not (error < low or error > high)}
            )
    print(pd.DataFrame(results).groupby(["target", "labels"]).sum().to_string())


def joined(cells) -> str:
    return ". ".join(cells.dropna().astype(str))


def estimator(task, effort):
    return (fewlabel.SpectralClassifier if task.classify else fewlabel.SpectralRegressor)(effort=effort)


def codes(model) -> list[str]:
    return [warning.code for warning in model.assessment_.warnings]


def show(results) -> None:
    print(results.round(3).to_string(), "", "mean", results.mean().round(3).to_string(), sep="\n")


def unusual(parser):
    """Unfamiliar rows, drift, typos and long tails: does the model say what it does not know?"""
    studies = {study.__name__: study for study in (subjects, tables, typos, tails)}
    parser.add_argument("folders", type=Path, nargs="*", help="folders of Parquet or CSV tables")
    parser.add_argument("--study", choices=studies, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--only", nargs="+", default=(), help="table names")
    parser.add_argument("--effort", default="default")
    args = parser.parse_args()
    studies[args.study](args)


if __name__ == "__main__":
    run_study(__doc__, intervals, totals, ways, unusual)
