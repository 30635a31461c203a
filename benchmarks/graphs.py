"""Node classification from links alone, on the public splits, with only the training labels.

The folder holds NAME.nodes.parquet (node, target, split) and NAME.edges.parquet (source, target).
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from timing import timed

import fewlabel
from fewlabel import filters

FILTERS = [
    filters.Identity(),
    filters.Polynomial([0, 1, 0, 1]),
    filters.Diffusion(8),
    filters.InverseLaplacian(0.9),
    filters.InverseLaplacian(0.99),
    filters.TopD(128),
]


def read_graph(nodes_path):
    nodes = pd.read_parquet(nodes_path)
    edges = pd.read_parquet(str(nodes_path).replace(".nodes.", ".edges."))
    ends = [pd.Index(nodes["node"]).get_indexer(edges[end]) for end in ("source", "target")]
    links = csr_array((np.ones(len(edges)), ends), shape=(len(nodes), len(nodes)))
    return nodes, links + links.T


def measure(nodes_path):
    nodes, links = read_graph(nodes_path)
    y, test = nodes["target"].where(nodes["split"] == "train"), (nodes["split"] == "test").to_numpy()
    truth = nodes["target"][test].to_numpy()

    def accuracy(filter):
        model = fewlabel.SpectralClassifier("precomputed", filter).fit(links, y)
        return np.mean(model.transduction_[test] == truth)

    default, seconds = timed(lambda: accuracy("auto"))
    without_test_nodes = fewlabel.SpectralClassifier("precomputed").fit(links[~test][:, ~test], y[~test])
    new_nodes = without_test_nodes.score(links[test][:, ~test], truth)
    return {"defaults": default, "seconds": seconds, "new nodes": new_nodes} | {
        repr(filter): accuracy(filter) for filter in FILTERS
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    paths = sorted(parser.parse_args().folder.glob("*.nodes.parquet"))
    print(pd.DataFrame({path.name.split(".")[0]: measure(path) for path in paths}).round(3).to_string())


if __name__ == "__main__":
    main()
