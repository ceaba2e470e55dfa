"""The task `ensemble` from 40 labelled mixes or from solos, beside a logistic probe for each class.

    python -m benchmarks.ensembles WORK MIXES [--solos CORPUS...]

`MIXES` has `audio/`, `truth.csv` (`file`, `label`, `group`) and `few-N.csv`. Each `CORPUS` has one instrument a
recording, and chamber mixes are made from it. Only the groups that hold no labelled recording are scored.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import scale

import naghma
from naghma.auditing.checks import check_labels
from naghma.catalog.annotations import annotations_of
from naghma.catalog.classes import joined, list_members, listed_names
from naghma.catalog.records import SPANS, Catalog, empty_table
from naghma.features import decode
from naghma.labelling.labeller import Labeller
from naghma.labelling.result import best_lists
from naghma.reporting import metrics
from naghma.steps.training import load_labeller
from naghma.steps.workspace import Workspace

DRAWS, LABELLED_MIXES = 5, 40
_RATE, _MIX_S = 16_000, 6
_INSTRUMENTS, _SOLOS, _MIXES = 8, 5, 100


def mix_chamber(solos: Path, folder: Path, rng: np.random.Generator) -> None:
    """Write two groups that share no recording. Each has solos, and duos to quartets with parts up to 6 dB apart."""
    table = pd.read_csv(solos / "truth.csv")
    names = rng.choice(table["label"].unique(), _INSTRUMENTS, replace=False)
    halves = {name: np.array_split(rng.permutation(table.loc[table["label"] == name, "file"]), 2) for name in names}
    (folder / "audio").mkdir(parents=True, exist_ok=True)
    rows = []
    for group in range(2):
        casts = [[name] for name in names.repeat(_SOLOS)]
        casts += [rng.choice(names, rng.choice([2, 2, 3, 4]), replace=False) for _ in range(_MIXES)]
        for number, cast in enumerate(casts):
            mix, file = np.zeros(_MIX_S * _RATE), f"{group}-{number}.flac"
            for name in cast:
                part = decode.excerpt(
                    solos / "audio" / rng.choice(halves[name][group]), rate=_RATE, start_s=0, duration_s=_MIX_S
                )
                mix += np.resize(part, len(mix)) / part.std() * 10 ** (rng.uniform(-6, 0) / 20)
            soundfile.write(folder / "audio" / file, 0.7 * mix / np.abs(mix).max(), _RATE)
            rows.append((file, joined(cast), group))
    pd.DataFrame(rows, columns=["file", "label", "group"]).to_csv(folder / "truth.csv", index=False)


def draws(folder: Path, *, solos: bool) -> Iterator[tuple[pd.Series, pd.Series]]:
    """The given labels of each draw, and the truth of the mixes to score. The corpus's own draws come first."""
    truth = pd.read_csv(folder / "truth.csv", index_col="file")
    own, groups = sorted(folder.glob("few-*.csv")), truth["group"].unique()
    alone = ~truth["label"].str.contains(";") & (not own)
    for number in range(len(groups) if solos else DRAWS):
        pool = truth[(truth["group"] == groups[number % len(groups)]) & (alone == solos)]
        given = pool if solos else pool.sample(LABELLED_MIXES, random_state=number)
        given = truth.loc[pd.read_csv(own[number])["file"]] if number < len(own) else given
        yield given["label"], truth.loc[~truth["group"].isin(given["group"]) & ~alone, "label"]


def figures(truth: pd.Series, predicted: pd.Series) -> dict[str, float]:
    found = metrics.overall(*metrics.members(truth, predicted))
    return {"macro F1": 100 * found["f1"], "whole list right": 100 * found["accuracy"]}


def peer(embeddings: pd.DataFrame, given: pd.Series, truth: pd.Series) -> dict[str, float]:
    """A logistic probe for each class, with balanced weights, on standardised means of one encoder's embeddings."""
    names, inputs = listed_names(given), pd.DataFrame(scale(embeddings), embeddings.index)
    probes = OneVsRestClassifier(LogisticRegression(class_weight="balanced", max_iter=1000))
    found = probes.fit(inputs.loc[given.index], list_members(given, names)).predict_proba(inputs.loc[truth.index])
    return figures(truth, pd.Series(best_lists(found, names)[0]))


def peer_embeddings(labeller: Labeller) -> dict[str, pd.DataFrame]:
    """Each layer of each pretrained encoder, as the mean over each recording."""
    corpus, settings = labeller.corpus, labeller.settings.features
    means = [corpus.features(row).pretrained.astype(float).mean(axis=0) for row in range(len(corpus.recordings))]
    shapes = corpus.features(0).pretrained_shapes.tolist()
    layers = [
        (f"{name} {number}", width)
        for name, (count, width) in zip(settings.pretrained, shapes, strict=True)
        for number in range(count)
    ]
    parts = np.split(np.array(means), np.cumsum([width for _, width in layers])[:-1], axis=1)
    return {name: pd.DataFrame(part, corpus.recordings["file"]) for (name, _), part in zip(layers, parts, strict=True)}


def with_labels(catalog: Catalog, given: pd.Series) -> Catalog:
    labels = catalog.recordings["file"].map(given).fillna("")
    recordings = catalog.recordings.assign(label=labels, split=np.where(labels != "", "train", "unlabelled"))
    return replace(catalog, recordings=recordings, annotations=annotations_of(recordings, empty_table(SPANS)))


def own_figures(labeller: Labeller, catalog: Catalog, truth: pd.Series) -> dict[str, float]:
    started = time.process_time()
    labelling = labeller.label(catalog)
    seconds, table = time.process_time() - started, labelling.recordings.set_index("file").loc[truth.index]
    right, sure = table["label"] == truth, table["status"] == "sure"
    return figures(truth, table["label"]) | {
        "mean confidence": 100 * table["confidence"].mean(),
        "estimate": 100 * labelling.estimate.get("accuracy", np.nan),
        "sure": sure.sum(),
        "sure and wrong": (sure & ~right).sum(),
        "refit, CPU s": seconds,
    }


def audit_figures(labeller: Labeller, catalog: Catalog, truth: pd.Series, rng: np.random.Generator) -> dict[str, float]:
    """With every recording labelled, and one instrument added to or taken from one list in ten."""
    names = listed_names(truth)
    members, wrong = list_members(truth, names), rng.random(len(truth)) < 0.1
    for row in np.flatnonzero(wrong):
        drop = members[row].sum() > 1 and rng.random() < 0.5
        members[row, rng.choice(np.flatnonzero(members[row] == drop))] = not drop
    catalog = with_labels(catalog, pd.Series(best_lists(members.astype(float), names)[0], truth.index, str))
    found = check_labels(catalog, labeller.label(catalog), {}, None, references=1000, rng=rng)
    suspects = found.suspects.set_index("file").loc[truth.index]
    return {
        "average precision": 100 * average_precision_score(wrong, suspects["score"]),
        "suggestion right": 100 * (suspects["suggested"] == truth)[wrong].mean(),
        "wrong": wrong.sum(),
        **{f"estimate: {name}": found.estimate[name] for name in ("wrong", "low", "high")},
    }


def show(title: str, rows: list[dict[str, float]]) -> None:
    table = pd.DataFrame(rows)
    cells = (f"{name} {own.mean():.1f} ({own.min():.1f} to {own.max():.1f})" for name, own in table.items())
    print(f"{title}: {'; '.join(cells)}", flush=True)


def measure(folder: Path, out: Path) -> None:
    """The archive is embedded once. Each draw is then a refit in memory, which gives what a new run would."""
    naghma.index(folder / "audio", out=out, task="ensemble")
    workspace = Workspace.find(out)
    labeller, catalog = load_labeller(workspace), Catalog.load(workspace.data / "catalog")
    embeddings = peer_embeddings(labeller)
    for solos in (False, True) if not any(folder.glob("few-*.csv")) else (False,):
        title, drawn = f"{folder.name}, from {'solos' if solos else 'mixes'}", list(draws(folder, solos=solos))
        show(title, [own_figures(labeller, with_labels(catalog, given), truth) for given, truth in drawn])
        peers = {name: [peer(own, *draw) for draw in drawn] for name, own in embeddings.items()}
        best = max(peers, key=lambda name: sum(row["macro F1"] for row in peers[name]))
        show(f"  best peer, chosen afterwards ({best})", peers[best])
    table = pd.read_csv(folder / "truth.csv", index_col="file")
    truth, held_out = table["label"], [table["group"] == group for group in table["group"].unique()]
    rows = [own_figures(labeller, with_labels(catalog, truth[~own]), truth[own]) for own in held_out]
    show(f"{folder.name}, from all other groups", rows)
    show(
        f"{folder.name}, audit",
        [audit_figures(labeller, catalog, truth, np.random.default_rng(seed)) for seed in range(3)],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("mixes", type=Path)
    parser.add_argument("--solos", type=Path, nargs="*", default=[])
    options = parser.parse_args()
    measure(options.mixes, options.work / f"{options.mixes.name}-out")
    for solos in options.solos:
        if not (options.work / solos.name / "truth.csv").exists():
            mix_chamber(solos, options.work / solos.name, np.random.default_rng(0))
        measure(options.work / solos.name, options.work / f"{solos.name}-out")


if __name__ == "__main__":
    main()
