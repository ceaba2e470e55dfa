"""Measure naghma's accuracy and confidence on corpus folders, beside the peers, and print a table for each case."""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.accuracy.cases import CASES, Bench
from benchmarks.accuracy.corpus import Corpus
from naghma.settings.merging import parse_assignments


def summary(values: pd.Series) -> str:
    """The mean, and the range where there are several draws."""
    if values.isna().all():
        return "-"
    spread = f" ({values.min():.1f} to {values.max():.1f})" if values.count() > 1 else ""
    return f"{values.mean():.1f}{spread}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path, help="folders with audio/, truth.csv and few-N.csv")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--folds", type=int, default=5, help="how many of the five folds of all_labels are run")
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="such as preset=persian")
    parser.add_argument("--work", type=Path, help="keep the runs here")
    options = parser.parse_args()

    corpora = {folder.name: Corpus.of(folder) for folder in options.corpora}
    with tempfile.TemporaryDirectory() as scratch:
        work, settings = options.work or Path(scratch), parse_assignments(options.set)
        bench = Bench(corpora, work, settings, options.draws, options.folds, options.peers)
        for name in options.cases:
            table = pd.DataFrame([{"corpus": corpus, **figures} for corpus, figures in CASES[name](bench)])
            table[[column for column in table.columns[1:] if not column.endswith("seconds")]] *= 100
            print(f"\n{name}: {CASES[name].__doc__}")
            print(table.groupby("corpus", sort=False).agg(summary).T.to_string(), flush=True)


if __name__ == "__main__":
    main()
