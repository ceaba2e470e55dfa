"""A tiny archive, a tiny budget, and ways to run the commands and read what they write."""

import pandas as pd

from tests.features.sounds import KINDS, play, write

TINY = {
    "features.pretrained": "none",
    "train_encoder.pretrain_steps": 2,
    "train_encoder.epochs": 1,
    "train_encoder.epoch_steps": 2,
    "train_encoder.batch": 8,
    "propagate.rounds": 1,
    "propagate.round_steps": 2,
    "propagate.k": 4,
    "train_ssa.steps": 2,
    "train_ssa.lengths_s": [2],
    "evaluate.map_points": 0,
}
OPTIONS = [part for key, value in TINY.items() for part in ("--set", f"{key}={value}")]
TABLES = ("labels.csv", "scores.csv", "segments.csv", "pieces.csv", "skipped.csv")


def make_archive(folder, *, each=6, given=3, seconds=3):
    """Write `each` recordings of every kind. Returns the rows that label the first `given`."""
    for kind in KINDS:
        for number in range(each):
            write(folder / f"{kind}-{number}.wav", play(kind, seconds, number))
    return [f"{kind}-{number}.wav,{kind}" for kind in KINDS for number in range(given)]


def make_table(path, rows, header="file,label"):
    path.write_text("\n".join([header, *rows]) + "\n", encoding="utf-8")
    return path


def read(out, name="labels"):
    return pd.read_csv(out / f"{name}.csv", index_col="file", keep_default_na=False)


def contents(folder, pattern="[!.]*"):
    """The bytes of the files that a person sees in `folder`, by name."""
    paths = (path for top in folder.glob(pattern) for path in (top, *top.rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
