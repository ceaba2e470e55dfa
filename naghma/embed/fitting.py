"""An embedder for a corpus, with its embeddings: kept from an earlier run, found in the store, or trained."""

import hashlib
import json
import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

from naghma.catalog.records import load_table, save_tables
from naghma.corpus.passages import Corpus
from naghma.embed.embeddings import Embedder, Embeddings
from naghma.embed.loop import HISTORY
from naghma.embed.melody import MelodyEmbedder
from naghma.embed.melody_fitting import fit_melody
from naghma.embed.timbre import TimbreEmbedder, fit_timbre
from naghma.settings.learning import SUPERVISED_KEYS
from naghma.settings.sections import Settings
from naghma.store import code_key, link, made_once, mark_used, store_folder, value_key, write_json
from naghma.tensors import Tensors, save_tensors

logger = logging.getLogger(__name__)

# An earlier run's embedder is kept until this share of the archive, by recordings or by time, is new to it.
_MOST_NEW = 0.15
_CODE = ("features/*.py", "classify/*.py", "corpus/*.py", "embed/*.py", "embed/*.safetensors")
_EMBEDDER, _EMBEDDINGS, _ABOUT = "embedder.safetensors", "embeddings.safetensors", "embedder.json"


@dataclass(frozen=True)
class _About:
    recipe: str
    """The identity of the code, the settings and the given tonics behind the embedder."""
    trained_on: list[str]
    """The content keys of the recordings that it was trained on."""
    embedded: list[tuple[str, int, int]]
    """For each recording of the embeddings, in order: its signature, and how many chunks and pieces it has."""


def embedder_from_tensors(tensors: Tensors, settings: Settings) -> Embedder:
    return (MelodyEmbedder if settings.features.kind == "pitch" else TimbreEmbedder).from_tensors(tensors, settings)


def load_embedder(folder: Path, settings: Settings) -> Embedder:
    return embedder_from_tensors(load_file(folder / _EMBEDDER), settings)


def load_embeddings(folder: Path) -> Embeddings:
    return Embeddings.from_tensors(load_file(folder / _EMBEDDINGS))


def load_history(folder: Path) -> pd.DataFrame:
    return load_table(folder, "history")


def save_embeddings(embedder: Embedder, embeddings: Embeddings, folder: Path) -> None:
    save_tensors(embedder.tensors(), folder / _EMBEDDER)
    save_tensors(embeddings.tensors(), folder / _EMBEDDINGS)


def embed_corpus(corpus: Corpus, settings: Settings, folder: Path, *, features_key: str, earlier: Path | None) -> None:
    """Fill `folder` with what the functions above load.

    `features_key` identifies how the features were made. `earlier` is the same folder of an earlier run, if any.
    """
    own = settings.train_encoder.model_dump(exclude=SUPERVISED_KEYS)
    given = corpus.pieces.dropna() if settings.features.kind != "mel" else corpus.pieces[:0]
    tonics = sorted(zip(corpus.recordings["key"].array[given["recording"]], given["tonic_hz"], strict=True))
    recipe = value_key(settings.seed, settings.features.model_dump(), features_key, own, tonics, code_key(*_CODE))
    about = _About(recipe, corpus.recordings["key"].tolist(), _signatures(corpus))
    if earlier and (earlier / _ABOUT).is_file() and _extended(earlier, corpus, about, settings, folder):
        return

    def fit(empty: Path) -> None:
        if settings.features.kind == "pitch":
            save_embeddings(*fit_melody(corpus, settings), empty)
            history = pd.DataFrame(columns=HISTORY)
        else:
            embedder, embeddings, history = fit_timbre(corpus, settings)
            save_embeddings(embedder, embeddings, empty)
        save_tables(empty, {"history": history})
        write_json(empty / _ABOUT, vars(about))

    stored = made_once(store_folder("encoders") / value_key(vars(about)), fit)
    mark_used(stored)
    for path in stored.iterdir():
        link(path, folder / path.name)


def _extended(earlier: Path, corpus: Corpus, about: _About, settings: Settings, folder: Path) -> bool:
    """Fill `folder` by the embedder in `earlier`, embedding only what is new, unless it has to be trained again."""
    before = _About(**json.loads((earlier / _ABOUT).read_bytes()))
    unseen = ~corpus.recordings["key"].isin(before.trained_on).to_numpy()
    new_share = max(unseen.mean(), np.average(unseen, weights=corpus.recordings["seconds"]))
    if before.recipe != about.recipe or max(new_share, 1 - (~unseen).sum() / len(before.trained_on)) > _MOST_NEW:
        return False
    if sorted(before.trained_on) != sorted(about.trained_on):
        logger.info(
            "The archive has changed little, so the encoder of the earlier run is kept. "
            "A run into a new --out trains it again, and may give slightly different results"
        )
    known = {signature for signature, *_ in before.embedded}
    new = np.flatnonzero([signature not in known and chunks > 0 for signature, chunks, _ in about.embedded])
    embeddings, held = load_embeddings(earlier), before.embedded + [about.embedded[row] for row in new]
    if len(new):
        embeddings = embeddings.followed_by(load_embedder(earlier, settings)(corpus.take(new)))
    firsts = np.cumsum([[0, 0], *(counts for _, *counts in held)], axis=0)
    first_of = {signature: first for (signature, *_), first in zip(held, firsts, strict=False)}
    rows = (
        np.concatenate([first_of[own[0]][level] + np.arange(own[1 + level]) for own in about.embedded if own[1]])
        for level in (0, 1)
    )
    save_tensors(embeddings.take(*rows).tensors(), folder / _EMBEDDINGS)
    write_json(folder / _ABOUT, vars(replace(about, trained_on=before.trained_on)))
    for name in (_EMBEDDER, "history.parquet"):
        link(earlier / name, folder / name)
    return True


def _signatures(corpus: Corpus) -> list[tuple]:
    """`_About.embedded`. A signature changes with a recording's bytes, and with how it is cut."""
    count = len(corpus.recordings)
    chunks, pieces = (np.bincount(table["recording"], minlength=count) for table in (corpus.chunks, corpus.pieces))
    cuts = np.split(corpus.pieces[["start_s", "end_s"]].to_numpy(), pieces.cumsum()[:-1])
    return [
        (hashlib.sha256(key.encode() + corpus.music(row).tobytes() + cuts[row].tobytes()).hexdigest()[:32], *counts)
        for row, (key, *counts) in enumerate(
            zip(corpus.recordings["key"], chunks.tolist(), pieces.tolist(), strict=True)
        )
    ]
