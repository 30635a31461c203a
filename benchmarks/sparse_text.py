"""Wide sparse X: the error beside tuned logistic regression on synthetic documents, and the memory.

python benchmarks/sparse_text.py [--rows 12000] [--labels 100 500] [--seeds 3] [--effort default]
python benchmarks/sparse_text.py --memory --rows 200000
"""

import argparse
import tracemalloc
from itertools import product

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import fewlabel

WORDS, TOPICS, LENGTH, TESTED = 100_000, 40, 80, 2000


def documents(kind: str, n_rows: int, seed: int) -> tuple[csr_array, np.ndarray]:
    """TF-IDF of Zipf-distributed words, two fifths of them from one of the document's three topics.

    The class is the group of the first topic ("topics", 4 classes), or it picks the list from which a
    twentieth of the words come, whatever the topics ("keywords", 2 classes).
    """
    rng = np.random.default_rng(seed)
    shape = n_rows, LENGTH

    def zipf(size: int) -> np.ndarray:
        return ((size + 1.0) ** rng.random(shape) - 1).astype(np.int32)

    topics = rng.integers(TOPICS, size=(n_rows, 3), dtype=np.int32)
    topic = np.take_along_axis(topics, rng.choice(3, shape, p=[0.5, 0.25, 0.25]), axis=1)
    vocabularies = rng.integers(50, WORDS, size=(TOPICS, 2000), dtype=np.int32)
    words = np.where(rng.random(shape) < 0.4, vocabularies[topic, zipf(2000)], zipf(WORDS))
    y = topics[:, 0] % 4
    if kind == "keywords":
        y, lists = rng.integers(2, size=n_rows), rng.integers(50, 5000, size=(2, 200), dtype=np.int32)
        side = y[:, None] ^ (rng.random(shape) < 0.15)
        words = np.where(rng.random(shape) < 0.05, lists[side, zipf(200)], words)
    starts = np.arange(n_rows + 1, dtype=np.int32) * LENGTH
    counts = csr_array((np.ones(words.size, np.float32), words.ravel(), starts), (n_rows, WORDS))
    counts.sum_duplicates()
    return csr_array(TfidfTransformer(sublinear_tf=True).fit_transform(counts)), y


def accuracy(options: argparse.Namespace) -> None:
    for kind, labels in product(["topics", "keywords"], options.labels):
        errors = []
        for seed in range(options.seeds):
            X, truth = documents(kind, options.rows + TESTED, seed)
            y = np.where(np.arange(options.rows) < labels, truth[:-TESTED], np.nan)
            ours = fewlabel.SpectralClassifier(effort=options.effort).fit(X[:-TESTED], y)
            used = np.unique(X[:labels].indices)  # the other columns' weights would be 0
            peer = GridSearchCV(LogisticRegression(max_iter=500), {"C": [1, 10, 100, 1000]})
            peer.fit(X[:labels][:, used], truth[:labels])
            new, answers = X[-TESTED:], truth[-TESTED:]
            scores = ours.score(new, answers), peer.score(new[:, used], answers)
            errors.append([1 - scores[0], ours.assessment_.error, 1 - scores[1]])
        print(
            "{}, {} labels: fewlabel {:.3f} (estimated {:.3f}), logistic regression {:.3f}".format(
                kind, labels, *np.mean(errors, axis=0)
            )
        )


def memory(options: argparse.Namespace) -> None:
    X, truth = documents("topics", options.rows, 0)
    y = np.where(np.arange(options.rows) < options.labels[0], truth, np.nan)
    tracemalloc.start()
    model = fewlabel.SpectralClassifier(effort=options.effort).fit(X, y)
    error = np.mean(model.predict(X) != truth)
    peak, own = tracemalloc.get_traced_memory()[1], X.data.nbytes + X.indices.nbytes
    print(f"{X.shape}, {own / 2**20:.0f} MB: error {error:.3f}, at most {peak / 2**20:.0f} MB more in arrays")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=12_000)
    parser.add_argument("--labels", type=int, nargs="+", default=[100, 500])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--effort", default="default")
    parser.add_argument("--memory", action="store_true")
    options = parser.parse_args()
    (memory if options.memory else accuracy)(options)
