"""Rows per second of NeuralEncoder.fit and of DataLoader loops with the same network, loss and batch size.

The encoder's time is all of `fit`, with its held-out checks and ordering. The loops' is training alone.
"""

import argparse

import numpy as np
import torch
from timing import timed
from torch.utils.data import DataLoader, Dataset, TensorDataset

from fewlabel import NeuralEncoder
from fewlabel._neural.batch_losses import info_nce
from fewlabel._neural.towers import Tower
from fewlabel.augment import Corrupt

RATE, OUTPUTS = 0.6, 20


def corrupted(rows, table):
    donors = torch.randint(len(table), rows.shape, device=rows.device)
    return torch.where(torch.rand_like(rows) < RATE, table.gather(0, donors), rows)


class Pairs(Dataset):
    """Each row with its view, as SCARF is usually written."""

    def __init__(self, table):
        self.table = table

    def __len__(self):
        return len(self.table)

    def __getitem__(self, index):
        row = self.table[index]
        return row, corrupted(row[None], self.table)[0]


def plain_loop(X, given, *, views_per_row):
    table, columns = torch.from_numpy(X), np.arange(X.shape[1])
    network = Tower(X[:10_000], columns >= 0, columns, OUTPUTS, given.hidden, None).to(given.device)
    optimizer, on_device = torch.optim.AdamW(network.parameters(), 5e-3), table.to(given.device)
    dataset = Pairs(table) if views_per_row else TensorDataset(table)
    loader, steps = DataLoader(dataset, given.batch_size, shuffle=True, drop_last=True), 0
    while True:
        for batch in loader:
            rows = batch[0].to(given.device)
            views = batch[1].to(given.device) if views_per_row else corrupted(rows, on_device)
            loss = info_nce(network(rows), network(views), 1.0)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if (steps := steps + 1) == given.steps:
                return loss.item()


def encoder(X, given):
    settings = {name: getattr(given, name) for name in ("device", "hidden", "batch_size")}
    settings |= {"max_steps": given.steps, "patience": None, "preprocess": None, "n_jobs": given.threads}
    NeuralEncoder("scarf", Corrupt(RATE), **settings).fit(X)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--columns", type=int, default=20)
    parser.add_argument("--hidden", type=int, nargs="+", default=[128, 128])
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--steps", type=int, default=1000)
    given = parser.parse_args()
    torch.set_num_threads(given.threads)
    X = np.random.default_rng(0).normal(size=(given.rows, given.columns)).astype(np.float32)
    runs = {
        "NeuralEncoder.fit": encoder,
        "DataLoader, a view made for each row": lambda *a: plain_loop(*a, views_per_row=True),
        "DataLoader, views made for each batch": lambda *a: plain_loop(*a, views_per_row=False),
    }
    warm_up = argparse.Namespace(**vars(given) | {"steps": 10})
    for name, run in runs.items():
        run(X[: 4 * given.batch_size], warm_up)
        _, seconds = timed(lambda run=run: run(X, given))
        print(f"| {name} | {given.steps * given.batch_size / seconds:,.0f} rows/s | {seconds:.1f} s |")


if __name__ == "__main__":
    main()
