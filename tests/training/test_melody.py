import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load, save
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from naghma.errors import InputError
from naghma.features.stored import Features
from naghma.features.tonic import measure_drone
from naghma.models.melody import MelodyClassifier
from naghma.settings.merging import nested, resolve
from naghma.training import melody
from naghma.training.corpus import Corpus, cut_chunks
from naghma.training.discriminant import fit_discriminant
from tests.features.tunes import SCALES, cents_off, drone, improvise

SMALL = {"train_encoder.melody.phrases": 100, "propagate.k": 4, "propagate.refits": 2}
SETTINGS = resolve(task="mode", overrides=nested(SMALL))
CLASSES = list(SCALES)
TRUTH = np.repeat(np.arange(4), 8)
TWO_EACH = np.where(np.arange(32) % 8 < 2, TRUTH, -1)
TONICS = 200 * 2 ** np.random.default_rng(0).uniform(-0.5, 0.5, 32)
NO_TONICS = np.full(32, np.nan)


def tune(label, tonic_hz, seconds=60, seed=99):
    track = improvise(SCALES[CLASSES[label]], tonic_hz, seconds, np.random.default_rng(seed))
    track[-75:] = tonic_hz
    return track


TRACKS = [tune(label, hz, seed=seed) for seed, (label, hz) in enumerate(zip(TRUTH, TONICS, strict=True))]


def features_of(track, **more):
    slices = np.zeros(-(-len(track) // 50), np.float32)
    return Features(len(track) / 50, slices, slices, 0, pitch_hz=track, **more)


def corpus_of(folder, tracks=TRACKS, labels=TWO_EACH, tonics=TONICS, drones=None):
    folder.mkdir()
    music = []
    for row, track in enumerate(tracks):
        features = features_of(track, **({} if drones is None else {"drone": drones[row]}))
        features.save(folder, str(row))
        music.append(np.ones(len(features.speech), bool))
    chunks = cut_chunks(music, 30)
    names = [str(row) for row in range(len(tracks))]
    recordings = pd.DataFrame({"file": names, "key": names, "tonic_hz": tonics, "label": labels})
    return Corpus(
        classes=CLASSES,
        recordings=recordings.assign(group=recordings.index),
        music=music,
        speech=[~slices for slices in music],
        chunks=chunks.assign(label=np.array(labels)[chunks["recording"]]),
        folder=folder,
    )


def run(corpus, settings=SETTINGS):
    melody.train_encoder(corpus, settings, corpus.folder)
    return melody.propagate(corpus, settings, corpus.folder, corpus.folder)


def found(evidence):
    return evidence.scores["propagation"].argmax(axis=1)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return corpus_of(tmp_path_factory.mktemp("melody") / "a")


@pytest.fixture(scope="module")
def evidence(corpus):
    return run(corpus)


@pytest.fixture(scope="module")
def fitted(corpus, evidence):
    return melody.fit_classifier(corpus, SETTINGS, corpus.folder, found(evidence))


def test_two_labels_a_class_tell_quarter_tones_and_rotated_scales_apart(corpus, evidence):
    assert (found(evidence) == TRUTH).all()
    assert (evidence.chunk_scores["propagation"].argmax(axis=1) == TRUTH[corpus.chunks["recording"]]).all()
    assert (evidence.tonic_hz == TONICS).all()


def test_a_profile_lies_on_its_scale(evidence):
    for name, cents in SCALES.items():
        near = (np.array(cents)[:, None] // 10 + np.arange(-2, 3)) % 120
        assert evidence.profiles[name][near].sum() > 0.95


@pytest.mark.parametrize("tonics", [NO_TONICS, np.where(TWO_EACH >= 0, TONICS, np.nan)], ids=["none", "some"])
def test_missing_tonics_are_found(tmp_path, tonics):
    evidence = run(corpus_of(tmp_path / "a", tonics=tonics))
    assert cents_off(evidence.tonic_hz, TONICS).max() < 25
    assert (found(evidence) == TRUTH).all()


def test_transposing_recordings_changes_only_their_tonics(tmp_path):
    ratios = 2 ** np.random.default_rng(1).uniform(-1, 1, 32)
    moved = [track * ratio for track, ratio in zip(TRACKS, ratios, strict=True)]
    before = run(corpus_of(tmp_path / "a", tonics=NO_TONICS))
    after = run(corpus_of(tmp_path / "b", moved, tonics=NO_TONICS))
    np.testing.assert_allclose(after.scores["propagation"], before.scores["propagation"], atol=1e-3)
    np.testing.assert_allclose(after.tonic_hz, before.tonic_hz * ratios, rtol=1e-5)


def test_excerpts_that_close_anywhere_get_their_tonics_from_the_drone(tmp_path):
    drones = [0.2 * measure_drone(drone(hz, 5)) for hz in TONICS]
    evidence = run(corpus_of(tmp_path / "a", [track[200:1200] for track in TRACKS], tonics=NO_TONICS, drones=drones))
    assert cents_off(evidence.tonic_hz, TONICS).max() < 25
    assert np.mean(found(evidence) == TRUTH) > 0.8


def test_recordings_that_close_on_any_degree_are_labelled_without_tonics_or_a_drone(tmp_path):
    evidence = run(corpus_of(tmp_path / "a", [track[:-75] for track in TRACKS], tonics=NO_TONICS))
    assert np.mean(found(evidence) == TRUTH) > 0.8


def test_a_wrong_tonic_is_reported_and_set_aside_unless_that_is_turned_off(tmp_path, caplog):
    tonics = TONICS * np.where(np.arange(32) == 20, 1.12, 1)
    corpus = corpus_of(tmp_path / "a", tonics=tonics)
    with caplog.at_level(logging.WARNING):
        evidence = run(corpus)
        run(corpus, resolve(task="mode", overrides=nested(SMALL | {"train_encoder.melody.check_tonics": False})))
    assert [message.rpartition(": ")[2] for message in caplog.messages] == ["20"]
    assert (found(evidence) == TRUTH).all()
    assert evidence.tonic_hz[20] == tonics[20]


def test_a_wrong_label_reaches_neither_its_own_score_nor_the_label_free_view(tmp_path, evidence):
    labels = TRUTH.copy()
    labels[0] = 2
    noisy = run(corpus_of(tmp_path / "a", labels=labels))
    assert (noisy.out_of_fold.argmax(axis=1) == TRUTH).all()
    np.testing.assert_allclose(noisy.views["melody"], evidence.views["melody"], atol=1e-5)
    assert not evidence.out_of_fold[TWO_EACH < 0].any()


def test_timed_labels_teach_only_their_own_passages(tmp_path):
    concert = np.concatenate([tune(label, 200, seed=40 + label) for label in (0, 2, 2, 3)])
    labels = np.append(np.where(np.isin(TRUTH, [1, 3]), TWO_EACH, -1), 2)
    corpus = corpus_of(tmp_path / "a", [*TRACKS, concert], labels, [*TONICS, 200])
    corpus.chunks.loc[corpus.chunks["recording"] == 32, "label"] = [0, 0, 2, 2, 2, 2, -1, -1]
    evidence = run(corpus)
    assert (found(evidence)[:32] == TRUTH).all()
    assert evidence.chunk_scores["propagation"][-8:].argmax(axis=1).tolist() == [0, 0, 2, 2, 2, 2, 3, 3]


def test_one_long_broadcast_is_labelled_from_a_passage_of_each_mode(tmp_path):
    order = np.array([0, 1, 2, 3, 2, 0, 3, 1])
    broadcast = np.concatenate([tune(label, 200, seconds=90, seed=seed) for seed, label in enumerate(order)])
    corpus, truth = corpus_of(tmp_path / "a", [broadcast], [0], [200]), order.repeat(3)
    corpus.chunks["label"] = np.where(np.arange(24) < 12, truth, -1)
    assert run(corpus).chunk_scores["propagation"].argmax(axis=1).tolist() == truth.tolist()


def test_what_is_not_music_is_not_heard(tmp_path, evidence):
    announced = [np.concatenate([tune(3, 150, seconds=30), track]) for track in TRACKS]
    corpus = corpus_of(tmp_path / "a", announced)
    for music in corpus.music:
        music[:30] = False
    corpus = replace(corpus, chunks=corpus.chunks[corpus.chunks["start_s"] > 0].reset_index(drop=True))
    np.testing.assert_allclose(run(corpus).scores["propagation"], evidence.scores["propagation"], atol=1e-4)


def test_tiny_archives_and_unvoiced_recordings_have_defined_results(tmp_path):
    tracks = [TRACKS[0], np.zeros(500, np.float32), np.array([220], np.float32)]
    for count in (1, 3):
        corpus = corpus_of(tmp_path / str(count), tracks[:count], np.array([1, 1, -1][:count]), NO_TONICS[:count])
        evidence = run(corpus)
        assert evidence.scores["propagation"].tolist() == [[0, 1, 0, 0], [0, 0, 0, 0], [0, 1, 0, 0]][:count]
        assert np.isnan(evidence.tonic_hz).tolist() == [False, True, False][:count]
        assert not evidence.out_of_fold.any()
        assert not melody.fit_classifier(corpus, SETTINGS, corpus.folder, corpus.recordings["label"].values).out_of_fold


def test_a_class_with_no_melody_is_named(tmp_path, caplog):
    tracks = [TRACKS[0], np.zeros(500, np.float32), TRACKS[16]]
    with pytest.raises(InputError, match=f"two classes need a labelled recording with a melody, and {CLASSES[1]} has"):
        run(corpus_of(tmp_path / "a", tracks, [0, 1, -1], NO_TONICS[:3]))
    run(corpus_of(tmp_path / "b", tracks, [0, 1, 2], NO_TONICS[:3]))
    assert f"so nothing can get them: {CLASSES[1]}" in caplog.text


@pytest.mark.parametrize(("voiced", "message"), [(0, "no recording has a melody"), (220, "no labelled recording")])
def test_an_archive_with_nothing_to_learn_from_is_refused(tmp_path, voiced, message):
    tracks = [np.zeros(100, np.float32), np.full(100, voiced, np.float32)]
    with pytest.raises(InputError, match=message):
        run(corpus_of(tmp_path / "a", tracks, [0, -1], NO_TONICS[:2]))


@pytest.mark.parametrize("label", range(4))
def test_the_saved_classifier_hears_a_new_recording_in_a_new_key(fitted, label):
    classifier = MelodyClassifier.from_tensors(load(save(fitted.classifier.tensors())), SETTINGS)
    music = np.arange(90) >= 30
    heard = classifier.hear(features_of(tune(label, 333, seconds=90)), music)
    assert heard.whole.argmax() == label
    assert not heard.windows[0].any()
    assert heard.windows[1:, 0].argmax(axis=1).tolist() == [label, label]
    assert cents_off(heard.tonic_hz, 333) < 25


def test_an_unknown_scale_is_unfamiliar_and_silence_has_no_class(fitted):
    whole_tones = improvise([0, 200, 400, 600, 800, 1000], 200, 60, np.random.default_rng(0))
    music = np.ones(60, bool)
    assert fitted.classifier.hear(features_of(whole_tones), music).familiarity == 0
    assert np.mean([fitted.classifier.hear(features_of(tune(n, 200)), music).familiarity for n in range(4)]) > 0.2
    assert not fitted.classifier.hear(features_of(0 * whole_tones), music).whole.any()


def test_ssa_gets_each_recordings_windows(fitted):
    assert {row: windows.argmax(axis=2).tolist() for row, windows in fitted.out_of_fold.items()} == {
        row: [[label], [label]] for row, label in enumerate(TRUTH)
    }


def test_with_many_examples_the_discriminant_is_scikit_learns():
    rng = np.random.default_rng(0)
    labels = np.arange(30_000) % 3
    points = ((rng.normal(size=(30_000, 4)) + np.eye(4)[labels]) @ rng.normal(size=(4, 4))).astype(np.float32)
    ours = fit_discriminant(points, labels, np.ones(30_000), 3).head(points).argmax(axis=1)
    assert np.mean(ours == LinearDiscriminantAnalysis().fit(points, labels).predict(points)) > 0.995
