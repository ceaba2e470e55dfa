"""The measurements. Each yields (corpus, figures) once a draw, with shares from 0 to 1."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from naghma.models.space import side_by_side
from sklearn.model_selection import StratifiedKFold

import naghma
from benchmarks.accuracy import archives, peers
from benchmarks.accuracy.corpus import Corpus, Run, read_labels, run
from naghma.classify.propagation import Graph, probe_scores
from naghma.classify.whitening import neighbour_whitening
from naghma.settings.learning import Spreading
from naghma.settings.merging import resolve
from naghma.store import link

Rows = Iterator[tuple[str, dict[str, float]]]
_VIEWS = ("spectral", "pretrained", "primer", "self_supervised")
_PUBLISHED = resolve(task="instrument", preset="published_graph").propagate


@dataclass
class Bench:
    corpora: dict[str, Corpus]
    work: Path
    settings: Mapping[str, Any]
    draws: int
    folds: int
    with_peers: bool
    _views: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    _runs: dict[str, Run] = field(default_factory=dict)

    def run(self, corpus: Corpus, labels: pd.Series, name: str) -> Run:
        name = f"{corpus.name} {name}".replace(" ", "-")
        if name not in self._runs:
            self._runs[name] = run(corpus.audio, labels, self.work / "runs" / name, self.settings)
        return self._runs[name]

    def peers(self, corpus: Corpus, given: pd.Series) -> dict[str, float]:
        if not self.with_peers:
            return {}
        if corpus.name not in self._views:
            self._views[corpus.name] = peers.embeddings([corpus.audio / file for file in corpus.truth.index])
        return peers.accuracies(self._views[corpus.name], corpus.truth, given)

    def by_draw(self, corpus: Corpus) -> Rows:
        for number, given in enumerate(corpus.draws[: self.draws]):
            done = self.run(corpus, given, f"few-{number}")
            times = {"seconds": done.seconds, "processor seconds": done.cpu_seconds}
            yield corpus.name, done.figures(corpus.truth) | times | self.peers(corpus, given)


def few(bench: Bench) -> Rows:
    """Five labels a class. Only a corpus's first draw computes features and trains without labels."""
    for corpus in bench.corpora.values():
        yield from bench.by_draw(corpus)


def ablation(bench: Bench) -> Rows:
    """The parts of the default added one by one, over the recordings' label-free views."""
    for corpus in bench.corpora.values():
        views, answers, files = _label_free(bench, corpus)
        recording_ids, classes = np.arange(len(answers)), answers.max() + 1
        spaces = {f"probe, {' + '.join(_VIEWS[:count])}": _joined(views, _VIEWS[:count]) for count in (1, 2, 3, 4)}
        spaces["+ neighbour whitening"] = views["joint"]
        graphs = {
            "+ diffusion": Graph(views["joint"], recording_ids, Spreading(refits=0)),
            "+ refits": Graph(views["joint"], recording_ids, Spreading()),
            "the published diffusion on the same views": Graph(_joined(views, _VIEWS), recording_ids, _PUBLISHED),
        }
        for given in corpus.draws[: bench.draws]:
            labels = np.where(files.isin(given.index), answers, -1)
            scores = {name: probe_scores(space, labels, recording_ids, classes) for name, space in spaces.items()}
            scores |= {name: graph.fit(labels, classes).scores for name, graph in graphs.items()}
            yield corpus.name, {name: _accuracy(own, answers, labels) for name, own in scores.items()}


def robustness(bench: Bench) -> Rows:
    """The graph's gain over the probe, on the label-free views, as labels grow fewer, more, wrong or uneven."""
    for corpus in bench.corpora.values():
        views, answers, _ = _label_free(bench, corpus)
        whole, classes = Graph(views["joint"], np.arange(len(answers)), Spreading()), answers.max() + 1
        for rng in map(np.random.default_rng, range(1000, 1010)):
            members = [rng.permutation(np.flatnonzero(answers == label)) for label in range(classes)]
            sizes = max(map(len, members)) * rng.permutation(np.geomspace(1, 1 / 20, classes))
            kept = np.concatenate([own[: max(int(size), 8)] for own, size in zip(members, sizes, strict=True)])
            joined = _joined(views, _VIEWS)[kept]
            uneven = Graph(neighbour_whitening(joined, kept, dimensions=128)(joined), kept, Spreading())

            def gain(
                graph: Graph, answers: np.ndarray, each: int, wrong: float, rng: np.random.Generator = rng
            ) -> float:
                labels = _draw(answers, each, wrong, rng)
                probed = probe_scores(graph.vectors, labels, graph.recording_ids, answers.max() + 1)
                spread = graph.fit(labels, answers.max() + 1).scores
                return _accuracy(spread, answers, labels) - _accuracy(probed, answers, labels)

            figures = {f"{each} a class": gain(whole, answers, each, 0) for each in (1, 2, 5, 20, 50)}
            figures["one label in ten wrong"] = gain(whole, answers, 5, 0.1)
            figures["classes 20 to 1"] = gain(uneven, answers[kept], 5, 0)
            yield corpus.name, figures


def new_class(bench: Bench) -> Rows:
    """One class, chosen at random among those of 30 recordings or more, left out of the labels."""
    for corpus in bench.corpora.values():
        sizes = corpus.truth.value_counts().sort_index()
        missing = np.random.default_rng(0).permutation(sizes.index[sizes >= 30])
        for given, name in zip(corpus.draws[: bench.draws], missing, strict=False):
            table = bench.run(corpus, given[given != name], f"without {name}").scored(corpus.truth)
            own, novel = table["truth"] == name, table["novel"] > 0
            figures = {"its share called sure": (table.loc[own, "status"] == "sure").mean()}
            yield (
                corpus.name,
                figures | {"its share pointed at": novel[own].mean(), "others pointed at": novel[~own].mean()},
            )


def all_labels(bench: Bench) -> Rows:
    """The saved model, through `predict`, on a fifth of the recordings that its archive never held."""
    for corpus in bench.corpora.values():
        splits = StratifiedKFold(5, shuffle=True, random_state=0).split(corpus.truth, corpus.truth)
        for fold, (taught, tested) in zip(range(bench.folds), splits, strict=False):
            folder, given, truth = (
                bench.work / f"{corpus.name}-{fold}",
                corpus.truth.iloc[taught],
                corpus.truth.iloc[tested],
            )
            for side, files in {"taught": given.index, "tested": truth.index}.items():
                for file in (file for file in files if not (folder / side / file).exists()):
                    link(corpus.audio / file, folder / side / file)
            done = run(folder / "taught", given, folder / "run", bench.settings)
            naghma.predict(done.out / "model", folder / "tested", out=folder / "predicted")
            found = read_labels(folder / "predicted" / "labels.csv").reindex(truth.index)
            yield corpus.name, {"accuracy": (found == truth).mean()} | bench.peers(corpus, given)


def other_source(bench: Bench) -> Rows:
    """freesound's classes labelled from orchestra-phrases alone."""
    pair = bench.corpora["orchestra-phrases"], bench.corpora["freesound"]
    yield from bench.by_draw(archives.two_sources(*pair, bench.work / "two-sources"))


def ensembles(bench: Bench) -> Rows:
    """orchestra-phrases over a drone and mridangam strokes."""
    pair = bench.corpora["orchestra-phrases"], bench.corpora["mridangam"]
    yield from bench.by_draw(archives.ensembles(*pair, bench.work / "ensembles", np.random.default_rng(0)))


def long_recordings(bench: Bench) -> Rows:
    """orchestra-phrases joined into recordings of minutes, some changing instrument."""
    solo = bench.corpora["orchestra-phrases"]
    corpus, timeline = archives.long_recordings(solo, bench.work / "long", np.random.default_rng(0))
    done = bench.run(corpus, corpus.draws[0], "few")
    figures = {"accuracy": done.scored(corpus.truth)["right"].mean()}
    yield corpus.name, figures | {"time right": archives.time_right(done.labelling.segments, timeline)}


CASES = {
    case.__name__: case
    for case in (few, ablation, robustness, new_class, all_labels, other_source, ensembles, long_recordings)
}


def _label_free(bench: Bench, corpus: Corpus) -> tuple[dict[str, np.ndarray], np.ndarray, pd.Series]:
    """The views, true classes and files of the recordings that hold music."""
    labelling = bench.run(corpus, corpus.draws[0], "few-0").labelling
    heard = labelling.views["joint"].any(axis=1)
    files = labelling.recordings.loc[heard, "file"]
    views = {name: view[heard] for name, view in labelling.views.items()}
    return views, pd.factorize(files.map(corpus.truth), sort=True)[0], files


def _joined(views: dict[str, np.ndarray], names: tuple[str, ...]) -> np.ndarray:
    return side_by_side({name: views[name] for name in names if name in views})


def _draw(answers: np.ndarray, each: int, wrong: float, rng: np.random.Generator) -> np.ndarray:
    """Labels for `each` of a class, but at most two thirds of it, of which the share `wrong` is changed."""
    labels, classes = np.full(len(answers), -1), answers.max() + 1
    for label in range(classes):
        own = rng.permutation(np.flatnonzero(answers == label))
        labels[own[: min(each, 2 * len(own) // 3)]] = label
    known = np.flatnonzero(labels >= 0)
    changed = rng.choice(known, round(wrong * len(known)), replace=False)
    labels[changed] = (labels[changed] + rng.integers(1, classes, len(changed))) % classes
    return labels


def _accuracy(scores: np.ndarray, answers: np.ndarray, labels: np.ndarray) -> float:
    return float((scores.argmax(axis=1) == answers)[labels < 0].mean())
