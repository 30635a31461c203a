"""Seconds for a whole `fewlabel fill` process on a small table, beside importing scikit-learn and pyarrow."""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from timing import timed

REPEATS = 7


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--target", required=True)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        fill = ["fill", given.table, "-t", given.target, "-o", Path(folder, "filled.csv"), "--force"]
        runs = [
            partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)
            for arguments in (["-m", "fewlabel", *fill], ["-c", "import sklearn.ensemble, pyarrow"])
        ]
        # In turns, so that both meet the same machine.
        ours, peer = map(median, zip(*([timed(run)[1] for run in runs] for _ in range(REPEATS)), strict=True))
    print(f"fill {ours:.2f} s, the imports {peer:.2f} s: {ours / peer:.2f} times as long")


if __name__ == "__main__":
    main()
