"""The jobs as Python functions.

Their keywords are spelt out so that an editor can complete them. `_jobs/options.py` declares and checks
them, and a test holds the two together.
"""

import inspect
import os
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import wraps
from typing import Any, Literal, ParamSpec, TypeVar

from fewlabel._explore.themes import ThemesResult, find_themes
from fewlabel._fill.fill import fill_table
from fewlabel._fill.predict import predict_table
from fewlabel._fill.result import FillResult
from fewlabel._jobs.options import FillOptions, PredictOptions, ThemesOptions, tasks_by_target

FilePath = str | os.PathLike[str]
Names = str | Sequence[str]
TaskName = Literal["auto", "classify", "regress", "tags"]
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def _catching_typos(job: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Offers the keyword nearest to a misspelt one, as Python itself does from 3.13 on."""
    known = inspect.signature(job).parameters

    @wraps(job)
    def call(*args: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        for name in keywords.keys() - known.keys():
            if close := get_close_matches(name, known, n=1, cutoff=0.7):
                raise TypeError(f"There is no option {name!r}. Did you mean {close[0]!r}?")
        return job(*args, **keywords)

    return call


@_catching_typos
def fill(
    table: Any,
    target: Names,
    *,
    output: FilePath | bool | None = None,
    keep_workbook: bool | None = None,
    task: TaskName | Sequence[TaskName] | None = None,
    answers: FilePath | None = None,
    classes: Any = None,
    hints: Names = (),
    llm: str | Callable[[list[str]], Any] | None = None,
    llm_model: str | None = None,
    llm_rows: int = 500,
    find: str | int | None = None,
    recall: float | None = None,
    min_confidence: float | None = None,
    max_error: float | None = None,
    by: Names = (),
    totals: FilePath | None = None,
    reasons: bool = False,
    audit: bool = False,
    unit: str | None = None,
    groups: Names = (),
    risk: Literal["mean", "balanced", "worst-group", "cvar", "chi2"] = "mean",
    outliers: float = 0.0,
    edges: Any = None,
    id: str | None = None,
    effort: Literal["fast", "default", "best"] = "default",
    seed: int = 0,
    model: FilePath | None = None,
    report: FilePath | None = None,
    ignore: Names = (),
    keep: Names = (),
    categorical: Names = (),
    text: Names = (),
    images: Names = (),
    encoder: FilePath = "auto",
    missing: Names = (),
    not_missing: Names = (),
    decimal: Literal[".", ","] | None = None,
    day_first: bool | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    header_row: int | None = None,
    header: bool = True,
    memory: str | int = "2GB",
    device: str | None = None,
    scheduler: str | None = None,
    force: bool = False,
    quiet: bool = False,
    verbose: bool = False,
) -> FillResult:
    """Fill in the blank cells of a column, and estimate the error.

    This is `fewlabel fill`, with the same options, cells and summary. Labels that differ only in case,
    spacing or a last stop are one class, and marks such as "?" or "TBD" are blanks. In a table that was
    filled before, the predictions are blanks again and your corrections are labels.

    Parameters
    ----------
    table : path, pandas.DataFrame, polars.DataFrame or pyarrow.Table
        A path names a .csv, .tsv, .csv.gz, .parquet or .xlsx file, or a folder of parts. The table itself
        is never changed.
    target : str or list of str
        The column of labels. A blank cell has no label yet. Of several, none is a feature of another.
    output : path or True, optional
        Write the result here, or with True to NAME.filled.EXT beside the input. A file is then streamed
        in batches, so it may be larger than memory. By default nothing is written.
    keep_workbook : bool, optional
        For an .xlsx file: write a copy of that workbook with the blanks filled, which is the default.
        False writes a new workbook with only the table's values.
    task : {"auto", "classify", "regress", "tags"} or a list of them, optional
        Whether the labels are classes, a quantity, or several tags a row, such as "billing; refund" or a
        list. By default it is guessed. A list of tasks has one for each target.
    answers : path, optional
        Also take the labels in this file, which `fewlabel label` wrote. The table is then held in memory,
        and need not have the target column.
    classes : str, list, dict, path or frame, optional
        The names of the classes, such as "billing,outage,refund", for a table with text. A named class
        needs no label, and the table no target column. Without labels the result is unassessed. A dict, or
        a table with the columns `class` and `description`, also says what each class means.
    hints : str or list of str, optional
        Columns of guesses at the class, such as a language model's. A column of class names that agrees
        with the labels is found without this. Without labels, hints alone fill the table, unassessed.
    llm : str or callable, optional
        Get hints from a language model: the address of a server with OpenAI's chat API, or a function from
        a list of texts to a class or None for each. A server's key comes from FEWLABEL_LLM_KEY.
    llm_model : str, optional
        The model that the server is to run.
    llm_rows : int, default=500
        The most rows to ask about. They are chosen in rounds, where they teach most.
    find : str or int, optional
        Fill nothing, but rank the blank rows by how likely they are of this class, in COLUMN_rank, and
        estimate how many of it are left. A sentence may describe the class: "refund: wants money back".
        The table is then held in memory, and the result has no model.
    recall : float, optional
        With `find`: say when this share of the class is found, with 90% confidence.
    min_confidence : float, optional
        Leave a cell blank if its label is less likely than this.
    max_error : float, optional
        For classes or tags: fill the largest set of cells whose error is at most this, with 90% confidence,
        and leave the rest blank for review.
    by : str or list of str, optional
        Also estimate the totals for each value of this column, or each combination of several. Dates are
        grouped by day, week, month, quarter or year.
    totals : path, optional
        Also write the totals, as a table (.csv, .xlsx) or a chart (.png, .svg).
    reasons : bool, default=False
        Add COLUMN_reason: the labeled rows most like each row, and the columns or words that decided.
    audit : bool, default=False
        Add COLUMN_doubt and COLUMN_likelier to the labeled rows, and estimate the share of wrong labels.
    unit : str, optional
        Rows that share this column's value, such as one patient's visits, are held out together.
    groups : str or list of str, optional
        Report the error in each group of these columns.
    risk : {"mean", "balanced", "worst-group", "cvar", "chi2"}, default="mean"
        Whose errors count: every row alike, every class and group alike, the worst group, or the
        hardest rows.
    outliers : float, default=0.0
        Discount this share of the labels as wrong.
    edges : path or frame, optional
        Links between rows, with the columns source, target and optionally weight.
    id : str, optional
        The column that `edges` refers to.
    effort : {"fast", "default", "best"}, default="default"
        How much time to trade for accuracy. "best" adds two encoders to the automatic one for English text,
        which needs the extra `models` and a download of 570 MB. On other tables it gains next to nothing.
    seed : int, default=0
        The same seed gives the same result.
    model : path, optional
        Also save the model, for `predict`.
    report : path, optional
        Also write an HTML page with plots.
    ignore, keep, categorical, text : str or list of str, optional
        Columns not to learn from, to use though they would be left out, and to read as categories or
        as text.
    images : str or list of str, optional
        Columns to read as the paths of photos.
    encoder : str or path, default="auto"
        The pretrained encoder that reads text: a model's name on the hub, its folder, or "none".
    missing : str or list of str, optional
        Marks to read as blanks, such as "-999".
    not_missing : str or list of str, optional
        Usual marks of a blank, such as "N/A", to read as a class or a category. No mark may be in `missing`
        too.
    decimal : {".", ","}, optional
        The decimal mark, for numbers such as 1.234 that could have either.
    day_first : bool, optional
        For dates such as 01/02/2024 that could be read either way.
    sheet, encoding, delimiter, header_row, header : optional
        How to read a file, as for `read_table`.
    memory : str or int, default="2GB"
        The memory budget.
    device : str, optional
        "cpu", or a PyTorch device such as "cuda".
    scheduler : str, optional
        Work on the Dask cluster at this address, or on "local" processes. `output` is then a folder of
        Parquet files.
    force : bool, default=False
        Replace outputs that exist.
    quiet : bool, default=False
        Show no progress.
    verbose : bool, default=False
        When the result is printed, show every class and group, and how the fit went.

    Returns
    -------
    FillResult
        The filled `table`, the `summary` and the fitted `model`. Print it to see the verdict.

    Raises
    ------
    InputError
        If the table or an option cannot be used. The message names the cause and a remedy.

    Examples
    --------
    >>> import pyarrow as pa, fewlabel
    >>> trees = pa.table({"height": [2, 3, 4, 30, 31, 32], "kind": ["box", "Box", "?", "fir", "fir", None]})
    >>> result = fewlabel.fill(trees, "kind", effort="fast")
    >>> result.table["kind"].to_pylist()
    ['box', 'Box', 'box', 'fir', 'fir', 'fir']
    >>> result.summary["filled"]
    2
    """
    options = FillOptions.of(locals() | {"task": None})
    return fill_table(table, tasks_by_target(target, task), options)


@_catching_typos
def predict(
    model: Any,
    table: Any,
    *,
    target: Names | None = None,
    output: FilePath | bool | None = None,
    keep_workbook: bool | None = None,
    min_confidence: float | None = None,
    max_error: float | None = None,
    by: Names = (),
    totals: FilePath | None = None,
    edges: Any = None,
    id: str | None = None,
    reasons: bool = False,
    sheet: str | int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    header_row: int | None = None,
    header: bool = True,
    memory: str | int = "2GB",
    device: str | None = None,
    scheduler: str | None = None,
    force: bool = False,
    quiet: bool = False,
    verbose: bool = False,
) -> FillResult:
    """Label new rows with a fitted model.

    This is `fewlabel predict`, with the same options, cells and summary. Columns are matched by name, and
    labels that the table has are kept.

    Parameters
    ----------
    model : SpectralClassifier, SpectralRegressor, SpectralTagger, dict or path
        The `model` of a `fill`, an estimator that you fitted, or a file that holds one.
    table : path, pandas.DataFrame, polars.DataFrame or pyarrow.Table
        As for `fill`.
    target : str or list of str, optional
        The column to fill or add. By default the one that the model learned, or else "label". Of a model
        for several targets, those to fill; by default all.
    output : path or True, optional
        Write the result here, or with True to NAME.predicted.EXT beside the input. A file is then streamed
        in batches, so it may be larger than memory. By default nothing is written.
    keep_workbook : bool, optional
        As for `fill`.
    min_confidence : float, optional
        Leave a cell blank if its label is less likely than this.
    max_error, by, totals : optional
        As for `fill`.
    edges : path or frame, optional
        For a model that was fitted with edges: those from the table's rows to the rows that it was fitted on.
    id : str, optional
        The column that `edges` refers to. By default, as in `fill`.
    reasons : bool, default=False
        Add COLUMN_reason: the labeled rows most like each row, and the columns or words that decided.
    sheet, encoding, delimiter, header_row, header : optional
        How to read a file, as for `read_table`.
    memory, device, scheduler, force, quiet, verbose : optional
        As for `fill`.

    Returns
    -------
    FillResult
        The labeled `table`, the `summary` and the `model`.

    Raises
    ------
    InputError
        If the model, the table or an option cannot be used. The message names the cause and a remedy.

    Examples
    --------
    >>> import pyarrow as pa, fewlabel
    >>> trees = pa.table({"height": [2, 3, 4, 30, 31, 32], "kind": ["box", "box", None, "fir", "fir", None]})
    >>> model = fewlabel.fill(trees, "kind", effort="fast").model
    >>> fewlabel.predict(model, pa.table({"height": [29, 3]})).table["kind"].to_pylist()
    ['fir', 'box']
    """
    return predict_table(model, table, target, PredictOptions.of(locals()))


@_catching_typos
def themes(
    table: Any,
    *,
    number: int | None = None,
    by: Names = (),
    output: FilePath | bool | None = None,
    codebook: FilePath | bool | None = None,
    report: FilePath | None = None,
    llm: str | None = None,
    llm_model: str | None = None,
    keep_workbook: bool | None = None,
    seed: int = 0,
    ignore: Names = (),
    keep: Names = (),
    categorical: Names = (),
    text: Names = (),
    images: Names = (),
    encoder: FilePath = "auto",
    missing: Names = (),
    not_missing: Names = (),
    decimal: Literal[".", ","] | None = None,
    day_first: bool | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    header_row: int | None = None,
    header: bool = True,
    memory: str | int = "2GB",
    device: str | None = None,
    scheduler: str | None = None,
    force: bool = False,
    quiet: bool = False,
    verbose: bool = False,
) -> ThemesResult:
    """Find the themes among a table's rows, without labels.

    This is `fewlabel themes`. It adds the column "theme", or "theme_2" if that name is taken. The themes
    come from the texts, photos and vectors, or from the other columns in a table that has none.

    Parameters
    ----------
    table : path, pandas.DataFrame, polars.DataFrame or pyarrow.Table
        As for `fill`.
    number : int, optional
        How many themes, from 2 to 200. By default the rows decide.
    by : str or list of str, optional
        Count the themes for each value or period of this column, and keep it from becoming the theme.
    output : path or True, optional
        Write the table here, or with True to NAME.themes.EXT beside the input. A file is then streamed.
    codebook : path or True, optional
        Write the list of themes here, or with True to NAME.codebook.csv. `classes=` reads it.
    report : path, optional
        Also write an HTML page with a map of the themes.
    llm, llm_model : str, optional
        The address of a server with OpenAI's chat API, and the model that is to name the themes. It is sent
        each theme's telling words and five typical rows.
    keep_workbook, seed, ignore, keep, categorical, text, images, encoder : optional
        As for `fill`.
    missing, not_missing, decimal, day_first, sheet, encoding, delimiter, header_row, header : optional
        As for `fill`.
    memory, device, scheduler, force, quiet : optional
        As for `fill`.
    verbose : bool, default=False
        When the result is printed, show every theme and group.

    Returns
    -------
    ThemesResult
        The `table`, the `summary` and the `codebook`. Print it to see the themes.

    Raises
    ------
    InputError
        If the table or an option cannot be used. The message names the cause and a remedy.

    Examples
    --------
    >>> import pyarrow as pa, fewlabel
    >>> trees = pa.table({"height": [2, 3, 4, 3, 2, 4, 3, 30, 31, 32, 31, 30]})
    >>> list(fewlabel.themes(trees, number=2).codebook)
    ['low height', 'high height']
    """
    return find_themes(table, ThemesOptions.of(locals()))
