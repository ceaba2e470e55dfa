"""What the timbre method learns before it sees a label. It is kept in the store, so a new label does not repeat it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.numpy import load_file

from naghma.catalog.records import load_table, save_tables
from naghma.classify.neighbours import nearest
from naghma.features.stored import arrays_path
from naghma.models.networks import Network
from naghma.models.primer import load_primer
from naghma.models.space import Space, Views, label_free_views
from naghma.models.tensors import save_tensors
from naghma.models.timbre import FreeEncoder
from naghma.settings.sections import Settings
from naghma.store import code_key, content_key, link, made_once, mark_used, store_folder, value_key
from naghma.training.corpus import Corpus
from naghma.training.loop import Trainer
from naghma.training.phases import pretrain
from naghma.training.sample import Sample, draw_chunks, each_chunk, read_sample

# Positives come from so many neighbours, within bounds: fewer in a small archive, whose classes could not fill more.
_POSITIVE_SHARE, _POSITIVES = 0.01, (3, 8)
_SETTINGS = {
    "network",
    "primer",
    "pretrain_steps",
    "batch",
    "learning_rate",
    "anneal",
    "temperature",
    "sample_s",
    "augment",
}
_CODE = ("features/*.py", "classify/*.py", "models/*.py", "models/*.safetensors", "training/*.py")
_ENCODER, _VIEWS = "free.safetensors", "views.safetensors"


@dataclass(frozen=True)
class LabelFree:
    encoder: FreeEncoder
    views: Views
    """Whitened views of every chunk, in half precision."""
    history: pd.DataFrame

    @classmethod
    def load(cls, folder: Path, settings: Settings) -> "LabelFree":
        return cls(load_free_encoder(folder, settings), load_file(folder / _VIEWS), load_table(folder, "pretraining"))


def load_free_encoder(folder: Path, settings: Settings) -> FreeEncoder:
    return FreeEncoder.from_tensors(load_file(folder / _ENCODER), settings)


def pass_on_free_encoder(source: Path, target: Path) -> None:
    link(source / _ENCODER, target / _ENCODER)


def learn_label_free(corpus: Corpus, settings: Settings, folder: Path) -> None:
    """Put into `folder` what `LabelFree.load` reads."""
    tonics = corpus.recordings["tonic_hz"].tolist() if settings.features.kind == "chroma" else []
    # The settings alone would not do: they name a pretrained model, whose weights may since have been replaced.
    heard = [content_key(arrays_path(corpus.folder, key)) for key in corpus.recordings["key"].tolist()]
    key = value_key(
        [corpus.recordings["key"].tolist(), heard, [int(mask.sum()) for mask in corpus.music], tonics],
        [settings.seed, settings.features.model_dump(), settings.train_encoder.model_dump(include=_SETTINGS)],
        code_key(*_CODE),
    )
    stored = made_once(store_folder("encoders") / key, partial(_learn, corpus, settings))
    mark_used(stored)
    for path in stored.iterdir():
        link(path, folder / path.name)


def _learn(corpus: Corpus, settings: Settings, folder: Path) -> None:
    rng = np.random.default_rng(settings.seed)
    torch.manual_seed(settings.seed)
    trainer = Trainer(settings.train_encoder, rng)
    sample = read_sample(corpus, draw_chunks(corpus, settings.train_encoder.sample_s, rng), settings)
    networks = {"primer": primer} if (primer := load_primer(settings)) else {}
    owners, views = corpus.owners[sample.chunks], _chunk_views(sample, networks)
    space = fixed = Space.fit(views, owners, {})
    if settings.train_encoder.pretrain_steps:
        network = networks["self_supervised"] = load_primer(settings) or Network(settings, classes=1)

        def refitted() -> Space:
            views["self_supervised"] = sample.by_chunk(network.hear(sample.windows.frames)[0])
            return Space.fit(views, owners, fixed.views)

        def search(begun: bool) -> np.ndarray:
            own, count = refitted() if begun else fixed, int(np.clip(_POSITIVE_SHARE * len(owners), *_POSITIVES))
            return nearest(own.join(own.whiten(views)), count, owners=owners, own_edges=0).indices

        pretrain(network, sample, search, settings, trainer)
        space = refitted()

    def kept(raw: Views) -> Views:
        return {name: view.astype(np.float16) for name, view in space.whiten(raw).items()}

    if len(sample.chunks) == len(corpus.chunks):
        views = kept(views)
    else:
        views = each_chunk(corpus, settings, lambda batch: kept(_chunk_views(batch, networks)), "Embedding chunks")
    save_tensors(FreeEncoder(space, networks).tensors(), folder / _ENCODER)
    save_tensors(views, folder / _VIEWS)
    save_tables(folder, {"pretraining": trainer.history})


def _chunk_views(sample: Sample, networks: dict[str, Network]) -> Views:
    return {name: sample.by_chunk(view) for name, view in label_free_views(sample.windows, networks).items()}
