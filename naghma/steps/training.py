"""The stages `train_encoder` and `propagate`, and the archive that they leave behind for relabelling in memory."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.numpy import load_file

from naghma.catalog.records import Catalog, load_table, save_tables
from naghma.classify.combination import Combination
from naghma.corpus.labels import Labels, given_labels, is_a_class, speech_is_a_class
from naghma.corpus.passages import MUSIC, SET_ASIDE, Corpus, build_corpus
from naghma.embed.fitting import embed_corpus, load_embedder, load_embeddings, load_history
from naghma.embed.loop import Trainer
from naghma.embed.networks import Network
from naghma.embed.timbre import TimbreEmbedder
from naghma.embed.vectors import choose_combination
from naghma.errors import InputError
from naghma.features.cache import cache_folder
from naghma.features.pretrained import folder_key
from naghma.features.stored import Features
from naghma.labelling.ensemble import EnsembleLabeller
from naghma.labelling.labeller import Labeller, Learnt
from naghma.labelling.result import Labelling
from naghma.labelling.scoring import ChunkScores, smoothed_chunks
from naghma.labelling.search import PassageIndex
from naghma.model.predictor import Model, Predictor
from naghma.model.saved import read_model, save_model
from naghma.papers.learned import learned_graph
from naghma.papers.rounds import train_rounds
from naghma.papers.supervised import network_outputs, networks_from_tensors, networks_tensors, train_networks
from naghma.settings.sections import Settings
from naghma.steps.features import features_folder, skipped_files
from naghma.steps.workspace import Workspace
from naghma.store import atomic_folder
from naghma.tensors import Tensors, save_tensors

logger = logging.getLogger(__name__)

_NETWORKS, _COMBINATION = "networks.safetensors", "combination.safetensors"
_BASELINES = "baselines.safetensors"
# The saved model keeps this many nodes of the graph.
_SAVED_NODES = 6000


def embed(workspace: Workspace, settings: Settings, *, earlier: Path | None = None) -> None:
    """Write `data/embeddings`: the corpus, its embedder and its embeddings. No label is trained on.

    `earlier` is the `data` of an earlier run, whose embedder is kept if the archive has changed little.
    """
    catalog, speech_class = Catalog.load(workspace.data / "catalog"), settings.features.speech_class
    corpus = cut_corpus(
        workspace, catalog, settings, chunk_s=settings.features.chunk_s, keeps_speech=False, by_labels=False
    )
    labels = given_labels(corpus, catalog)
    speech, applause = speech_is_a_class(corpus, labels, speech_class), is_a_class("applause", corpus, labels)
    for kind in ["speech"] * (speech and not speech_class) + ["applause"] * applause:
        logger.info("One of the classes is %s, so %s is labelled like any other sound", kind, kind)
    if speech or applause or (corpus.kinds[labels.seconds >= 0] > MUSIC).any():
        corpus = cut_corpus(
            workspace, catalog, settings, chunk_s=corpus.chunk_s, keeps_speech=speech, keeps_applause=applause
        )
    labels = given_labels(corpus, catalog, speech_class=speech_class)
    if len(catalog.classes) > 1:
        _check_classes(catalog, labels, set(labels.chunks.tolist()) - {-1}, "music in it")
    if not len(corpus.chunks):
        raise InputError("no recording has music in it")
    with atomic_folder(workspace.data / "embeddings") as folder:
        corpus.save(folder)
        features_key = cache_folder(settings.features).name
        embed_corpus(corpus, settings, folder, features_key=features_key, earlier=earlier and earlier / "embeddings")


def train_encoder(
    workspace: Workspace,
    settings: Settings,
    *,
    networks: bool = True,
    baselines: bool = False,
    earlier: Path | None = None,
) -> None:
    """`embed`, and write `models/encoder`. With `networks`, that holds the papers' networks trained on the labels.

    `baselines` adds the chunks' scores from supervised training alone.
    """
    embed(workspace, settings, earlier=earlier)
    with atomic_folder(workspace.models / "encoder") as folder:
        trained, methods, trainer = [], {}, _trainer(settings)
        if networks and settings.features.kind != "pitch" and settings.task != "ensemble":
            corpus, embedder = _read_corpus(workspace, settings), load_embedder(workspace.data / "embeddings", settings)
            assert isinstance(embedder, TimbreEmbedder)
            catalog = Catalog.load(workspace.data / "catalog")
            labels = given_labels(corpus, catalog, speech_class=settings.features.speech_class)
            start = embedder.networks.get("self_supervised") or embedder.networks.get("primer")
            trained = supervised = train_networks(corpus, labels, start, settings, trainer)
            if baselines and settings.train_encoder.baseline_epochs:
                supervised = train_networks(corpus, labels, start, settings, trainer, baseline=True)
            if baselines:
                methods["supervised"] = network_outputs(supervised, corpus, settings)["scores"].mean(axis=1)
        save_tensors(networks_tensors(trained), folder / _NETWORKS)
        save_tensors(methods, folder / _BASELINES)
        save_tables(folder, {"history": trainer.history})


def propagate(workspace: Workspace, settings: Settings, *, baselines: bool = True) -> None:
    """Write the `Labelling` to `data/propagate`, and the model so far to `models/propagated`.

    `baselines` adds the scores of the methods that the result is compared with.
    """
    catalog = Catalog.load(workspace.data / "catalog")
    labeller, labels = weighed_labeller(workspace, catalog, settings)
    need = "a melody" if settings.features.kind == "pitch" else "music in it"
    _check_classes(catalog, labels, labeller.learnable(labels), need, among=set(labels.chunks.tolist()))
    networks = networks_from_tensors(load_file(workspace.models / "encoder" / _NETWORKS), settings)
    trainer = _trainer(settings)
    if networks:
        learnt = _learn_with_networks(labeller, labels, networks, trainer, baselines=baselines)
        supervised = load_file(workspace.models / "encoder" / _BASELINES)
        learnt = replace(learnt, labelling=labeller.with_methods(learnt.labelling, supervised))
    else:
        learnt = labeller.learn(labels, baselines=baselines)
    curves = load_history(workspace.data / "embeddings"), load_table(workspace.models / "encoder", "history")
    history = pd.concat([*curves, trainer.history], ignore_index=True)
    model = Model(
        classes=learnt.labelling.classes,
        settings=settings,
        embedder=labeller.embedder,
        combination=labeller.combination,
        classifier=learnt.classifier.thinned(_SAVED_NODES, np.random.default_rng(settings.seed)),
        calibration=learnt.calibration,
        keeps_speech=labeller.corpus.keeps_speech,
        keeps_applause=labeller.corpus.keeps_applause,
        pretrained_key=folder_key(settings.features.pretrained) if settings.features.has_pretrained else "",
        networks=networks,
    )
    with atomic_folder(workspace.models / "propagated") as folder:
        save_model(model, folder)
    save_labelling(workspace, labeller, replace(learnt.labelling, history=history))


def leave_unlabelled(workspace: Workspace, settings: Settings) -> None:
    """In place of `propagate`, where there are not two classes to tell apart. It predicts nothing."""
    catalog = Catalog.load(workspace.data / "catalog")
    labeller, _ = weighed_labeller(workspace, catalog, settings)
    save_labelling(workspace, labeller, labeller.label(catalog))


def weighed_labeller(workspace: Workspace, catalog: Catalog, settings: Settings) -> tuple[Labeller, Labels]:
    """The archive that `embed` wrote, with its embeddings weighed by the labels of `catalog`; and those labels."""
    folder, corpus = workspace.data / "embeddings", _read_corpus(workspace, settings)
    labels, embeddings = (
        given_labels(corpus, catalog, speech_class=settings.features.speech_class),
        load_embeddings(folder),
    )
    combination = choose_combination(corpus, embeddings, labels, settings.propagate)
    return _kind(settings)(corpus, load_embedder(folder, settings), embeddings, combination, settings), labels


def save_labelling(workspace: Workspace, labeller: Labeller, labelling: Labelling) -> None:
    """Write `data/propagate`, with what `load_labeller` and `search` need."""
    with atomic_folder(workspace.data / "propagate") as folder:
        labelling.save(folder)
        passage_index(labeller).save(folder / "passages")
        save_tensors(labeller.combination.tensors(), folder / _COMBINATION)
        (folder / "settings.json").write_text(labeller.settings.model_dump_json(indent=2))


def passage_index(labeller: Labeller) -> PassageIndex:
    """The labeller's archive, for searching."""
    return PassageIndex(labeller.corpus.recordings, labeller.corpus.chunks, labeller.vectors.chunks)


def load_labeller(workspace: Workspace) -> Labeller:
    """The archive of a finished run. Labelling it again reads neither the recordings nor the feature cache."""
    folder, settings = workspace.data / "embeddings", workspace.settings()
    corpus, embeddings = _read_corpus(workspace, settings), load_embeddings(folder)
    if (workspace.data / "model").is_dir():
        model = read_model(workspace.data / "model")
        return Predictor(corpus, model.embedder, embeddings, model.combination, settings, model)
    combination = Combination.from_tensors(load_file(workspace.data / "propagate" / _COMBINATION))
    return _kind(settings)(corpus, load_embedder(folder, settings), embeddings, combination, settings)


def _kind(settings: Settings) -> type[Labeller]:
    return EnsembleLabeller if settings.task == "ensemble" else Labeller


def cut_corpus(
    workspace: Workspace,
    catalog: Catalog,
    settings: Settings,
    *,
    chunk_s: int,
    keeps_speech: bool,
    keeps_applause: bool = False,
    by_labels: bool = True,
) -> Corpus:
    """The catalogue's readable recordings, cut into pieces and chunks.

    With `by_labels`, a label that is trained on overrules the detection of speech and applause.
    """
    skipped = skipped_files(workspace)
    recordings = catalog.recordings[~catalog.recordings["file"].isin(skipped["file"])]
    if recordings.empty:
        raise InputError("no recording can be used; {}: {}".format(*pd.concat([skipped, catalog.skipped]).iloc[0]))
    tonics, load = catalog.annotations.dropna(subset="tonic_hz"), _feature_reader(workspace, settings)
    given, trained = catalog.annotations, recordings.loc[recordings["split"] == "train", "file"]
    labelled = given[given["file"].isin(trained) & ~given["label"].str.lower().isin(["", *SET_ASIDE]) & by_labels]
    keeps = {"keeps_speech": keeps_speech, "keeps_applause": keeps_applause}
    return build_corpus(recordings, tonics, load, chunk_s=chunk_s, labelled=labelled, **keeps)


def _read_corpus(workspace: Workspace, settings: Settings) -> Corpus:
    return Corpus.read(workspace.data / "embeddings", _feature_reader(workspace, settings))


def _feature_reader(workspace: Workspace, settings: Settings) -> Callable[[str], Features]:
    folder = cache(partial(features_folder, workspace, settings))
    return lambda key: Features.load(folder(), key)


def _trainer(settings: Settings) -> Trainer:
    torch.manual_seed(settings.seed)
    return Trainer(settings.train_encoder, np.random.default_rng(settings.seed))


def _learn_with_networks(
    labeller: Labeller, labels: Labels, networks: list[Network], trainer: Trainer, *, baselines: bool
) -> Learnt:
    """The paper's rounds, which train `networks` further. They change the labels only if the graph uses `learned`."""
    corpus, settings = labeller.corpus, labeller.settings
    learned = "learned" in settings.propagate.views
    outputs: Callable[[], Tensors] = partial(network_outputs, networks, corpus, settings)

    def propagated(given: np.ndarray) -> ChunkScores:
        graph = (
            learned_graph(outputs()["embedding"], corpus, labeller.embeddings, labels, settings)
            if learned
            else labeller.nodes(labels).graph
        )
        return smoothed_chunks(corpus, graph.fit(given, len(labels.classes)).scores, graph.vectors, settings)

    if settings.propagate.rounds:
        train_rounds(networks, corpus, labels, lambda given: propagated(given).smoothed, settings, trainer)
    # The networks no longer change.
    outputs = cache(outputs)
    methods = {"rounds": outputs()["scores"].mean(axis=1)} if baselines and settings.propagate.rounds else {}
    learnt = labeller.learn(labels, instead=propagated(labels.chunks) if learned else None, baselines=baselines)
    return replace(learnt, labelling=labeller.with_methods(learnt.labelling, methods))


def _check_classes(
    catalog: Catalog, labels: Labels, learnable: set[int], need: str, *, among: set[int] | None = None
) -> None:
    """A class without a usable example would otherwise hand its recordings to the other classes unnoticed."""
    names = {labels.classes[number] for number in learnable}
    trained = catalog.recordings.loc[catalog.recordings["split"] == "train", "file"]
    wanted = set(catalog.annotations.loc[catalog.annotations["file"].isin(trained), "label"].unique()) - {""}
    if among is not None:
        wanted &= {labels.classes[number] for number in among - {-1}}
    crowded = "; a chunk takes one label, so timed labels that lie close together need a lower features.chunk_s"
    advice = crowded if len(catalog.spans) and among is None else ""
    if len(names) < 2:
        having = f"only '{names.pop()}' has one" if names else "there is none"
        raise InputError(f"at least two classes need a labelled recording with {need}, and {having}{advice}")
    if lost := sorted(wanted - names):
        message = "These classes have no labelled recording that can be read and has %s, so nothing can get them: %s%s"
        logger.warning(message, need, ", ".join(lost), advice)
