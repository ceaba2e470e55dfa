import logging
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from naghma.catalog.records import ANNOTATIONS, with_columns
from naghma.corpus.labels import given_labels, is_a_class
from naghma.corpus.passages import build_corpus
from naghma.embed.melody_fitting import fit_melody
from naghma.embed.vectors import choose_combination
from naghma.errors import InputError
from naghma.features.drone import measure_drone
from naghma.features.stored import Features
from naghma.labelling.labeller import Labeller
from naghma.model.predictor import Model, Predictor
from naghma.model.saved import read_model, save_model
from naghma.settings.merging import nested, resolve
from tests.features.tunes import SCALES, cents_off, drone, improvise

SMALL = {"train_encoder.melody.phrases": 100, "propagate.k": 4, "propagate.refits": 2}
SETTINGS = resolve(task="mode", overrides=nested(SMALL))
CLASSES = sorted(SCALES)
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
    return Features(len(track) / 50, slices, **{"speech": slices} | more, bins=0, pitch_hz=track)


def archive(tracks=TRACKS, labels=TWO_EACH, tonics=TONICS, timed=(), more=None):
    """A corpus and its catalogue. `timed` holds the start, end and label of passages in the last recording."""
    names = [f"{row:02}" for row in range(len(tracks))]
    features = {name: features_of(tracks[row], **(more[row] if more else {})) for row, name in enumerate(names)}
    table = pd.DataFrame({"file": names, "key": names, "group": names, "tonic_hz": tonics, "split": "train"})
    table["label"] = np.array([*CLASSES, ""])[labels]
    spans = [{"file": names[-1], "start_s": start, "end_s": end, "label": CLASSES[own]} for start, end, own in timed]
    annotations = with_columns(pd.DataFrame([*table.to_dict("records"), *spans]), ANNOTATIONS)
    corpus = build_corpus(table, annotations.dropna(), features.get, chunk_s=30, keeps_speech=False)
    return corpus, SimpleNamespace(recordings=table, annotations=annotations, task="mode")


def labeller_of(corpus, catalog, settings=SETTINGS):
    embedder, embeddings = fit_melody(corpus, settings)
    combination = choose_combination(corpus, embeddings, given_labels(corpus, catalog), settings.propagate)
    return Labeller(corpus, embedder, embeddings, combination, settings)


def run(*arguments, settings=SETTINGS, **options):
    corpus, catalog = archive(*arguments, **options)
    return labeller_of(corpus, catalog, settings).label(catalog)


def found(labelling):
    return labelling.scores["propagation"].argmax(axis=1)


def tonics_of(labelling):
    return labelling.recordings["tonic_hz"].to_numpy()


def timeline(labelling):
    return labelling.chunk_scores["propagation"].argmax(axis=1).tolist()


@pytest.fixture(scope="module")
def labelling():
    return run()


@pytest.fixture(scope="module")
def predict(tmp_path_factory):
    """What a model that was saved and opened again makes of new tracks."""
    corpus, catalog = archive()
    labeller, folder = labeller_of(corpus, catalog), tmp_path_factory.mktemp("model")
    learnt = labeller.learn(labeller.given(catalog))
    parts = labeller.embedder, labeller.combination, learnt.classifier, learnt.calibration
    save_model(Model(CLASSES, SETTINGS, *parts, keeps_speech=False, pretrained_key=""), folder)
    model = read_model(folder)

    def predict(*tracks):
        new, catalog = archive(tracks, [-1] * len(tracks), np.nan)
        return Predictor(new, model.embedder, model.embedder(new), model.combination, SETTINGS, model).label(catalog)

    return predict


def test_two_labels_a_class_tell_quarter_tones_and_rotated_scales_apart(labelling):
    assert (found(labelling) == TRUTH).all()
    assert timeline(labelling) == TRUTH[labelling.chunks["recording"]].tolist()
    assert (tonics_of(labelling) == TONICS).all()


def test_a_profile_lies_on_its_scale(labelling):
    for name, cents in SCALES.items():
        near = (np.array(cents)[:, None] // 10 + np.arange(-2, 3)) % 120
        assert labelling.profiles[name][near].sum() > 0.95


@pytest.mark.parametrize("tonics", [NO_TONICS, np.where(TWO_EACH >= 0, TONICS, np.nan)], ids=["none", "some"])
def test_missing_tonics_are_found(tonics):
    labelling = run(tonics=tonics)
    assert cents_off(tonics_of(labelling), TONICS).max() < 25
    assert (found(labelling) == TRUTH).all()


def test_transposing_recordings_changes_only_their_tonics():
    ratios = 2 ** np.random.default_rng(1).uniform(-1, 1, 32)
    moved = [track * ratio for track, ratio in zip(TRACKS, ratios, strict=True)]
    before, after = run(tonics=NO_TONICS), run(moved, tonics=NO_TONICS)
    np.testing.assert_allclose(after.scores["propagation"], before.scores["propagation"], atol=1e-3)
    np.testing.assert_allclose(tonics_of(after), tonics_of(before) * ratios, rtol=1e-5)


def test_excerpts_that_close_anywhere_get_their_tonics_from_the_drone():
    drones = [{"drone": 0.2 * measure_drone(drone(hz, 5))} for hz in TONICS]
    labelling = run([track[200:1200] for track in TRACKS], tonics=NO_TONICS, more=drones)
    assert cents_off(tonics_of(labelling), TONICS).max() < 25
    assert np.mean(found(labelling) == TRUTH) > 0.8


def test_recordings_that_close_on_any_degree_are_labelled_without_tonics_or_a_drone():
    assert np.mean(found(run([track[:-75] for track in TRACKS], tonics=NO_TONICS)) == TRUTH) > 0.8


def test_a_wrong_tonic_is_reported_and_set_aside_unless_that_is_turned_off(caplog):
    tonics = TONICS * np.where(np.arange(32) == 20, 1.12, 1)
    trusting = resolve(task="mode", overrides=nested(SMALL | {"train_encoder.melody.check_tonics": False}))
    with caplog.at_level(logging.WARNING):
        labelling = run(tonics=tonics)
        run(tonics=tonics, settings=trusting)
    assert [message.rpartition(": ")[2] for message in caplog.messages] == ["20"]
    assert (found(labelling) == TRUTH).all()
    assert tonics_of(labelling)[20] == tonics[20]


def test_a_wrong_label_reaches_neither_its_own_score_nor_the_vectors(labelling):
    noisy = run(labels=np.where(np.arange(32) == 0, 2, TRUTH))
    assert (noisy.out_of_fold["predicted"].map(noisy.classes.index) == TRUTH).all()
    np.testing.assert_allclose(noisy.vectors, labelling.vectors, atol=1e-5)
    assert labelling.out_of_fold["file"].tolist() == labelling.recordings["file"][TWO_EACH >= 0].tolist()


def test_timed_labels_teach_only_their_own_passages():
    concert = np.concatenate([tune(label, 200, seed=40 + label) for label in (0, 2, 2, 3, 3)])
    labels = np.append(np.where(np.isin(TRUTH, [1, 3]), TWO_EACH, -1), -1)
    labelling = run([*TRACKS, concert], labels, [*TONICS, 200], timed=[(0, 60, 0), (60, 180, 2)])
    assert (found(labelling)[:32] == TRUTH).all()
    assert timeline(labelling)[-10:] == [0, 0, 2, 2, 2, 2, 3, 3, 3, 3]


def test_one_long_broadcast_is_labelled_from_a_passage_of_each_mode():
    order = np.array([0, 1, 2, 3, 2, 0, 3, 1])
    broadcast = np.concatenate([tune(label, 200, seconds=90, seed=seed) for seed, label in enumerate(order)])
    labelling = run([broadcast], [-1], [200], timed=[(90 * label, 90 * label + 90, label) for label in range(4)])
    assert timeline(labelling) == order.repeat(3).tolist()
    assert labelling.pieces["label"].tolist() == [CLASSES[label] for label in order]


def test_speech_is_left_out_and_the_pieces_around_it_have_their_own_tonics():
    tape = np.concatenate([tune(1, 170), tune(3, 150, seconds=30), tune(2, 240)])
    speech = [{}] * 32 + [{"speech": np.float32(np.arange(150) // 30 == 2)}]
    pieces = run([*TRACKS, tape], [*TWO_EACH, -1], [*TONICS, np.nan], more=speech).pieces.tail(2)
    assert pieces[["start_s", "end_s", "label"]].to_numpy().tolist() == [[0, 60, CLASSES[1]], [90, 150, CLASSES[2]]]
    assert cents_off(pieces["tonic_hz"].to_numpy(), np.array([170, 240])).max() < 25


def test_each_piece_of_a_tape_gets_its_own_tonic_and_mode_and_a_drum_solo_neither():
    strokes = np.where(np.arange(3000) % 150 < 3, 300, 0)
    tape = np.concatenate([tune(1, 170, seconds=120), tune(2, 245, seconds=120)])
    labelling = run([*TRACKS, tape, strokes], [*TWO_EACH, -1, -1], np.nan)
    pieces = labelling.pieces.tail(3)
    assert pieces["label"].tolist() == [CLASSES[1], CLASSES[2], ""]
    assert pieces["start_s"].tolist() == pytest.approx([0, 120, 0], abs=3)
    assert cents_off(pieces["tonic_hz"].to_numpy()[:2], np.array([170, 245])).max() < 25
    assert np.isnan(pieces["tonic_hz"].iat[2])


@pytest.mark.parametrize("closes", [True, False])
def test_the_archive_takes_the_cue_under_which_its_pieces_agree(closes):
    # Every note lasts as long as any other in one, and the last is any degree in the other.
    rng, tracks = np.random.default_rng(0), []
    for track, label, hz in zip(TRACKS[:16], TRUTH, TONICS, strict=False):
        degrees = hz * 2 ** (np.array(SCALES[CLASSES[label]]) / 1200)
        body = np.repeat(rng.choice(degrees, 120), 25) if closes else track[:-75]
        tracks.append(np.append(body, np.full(150, hz if closes else rng.choice(degrees))))
    embedder, _ = fit_melody(archive(tracks, [-1] * 16, np.nan)[0], SETTINGS)
    assert embedder.finder.closes == closes


@pytest.mark.parametrize(
    ("spoken", "examples", "expected"), [(1, 1, True), (1, 2, False), (2, 2, True), (2, 5, True), (2, 6, False)]
)
def test_one_false_alarm_does_not_make_speech_a_class(spoken, examples, expected):
    more = [{"speech": np.full(60, np.float32(row < spoken))} for row in range(examples)]
    corpus, catalog = archive(TRACKS[:examples], [0] * examples, np.nan, more=more)
    assert is_a_class("speech", corpus, given_labels(corpus, catalog)) == expected


def test_recordings_with_little_or_no_melody_have_defined_results():
    tracks = [
        TRACKS[0],
        TRACKS[8],
        np.zeros(500, np.float32),
        np.full(500, 220, np.float32),
        np.repeat([220.0, 250], 5),
    ]
    labelling = run(tracks, [0, 1, -1, -1, -1], np.nan)
    assert labelling.recordings["status"].tolist() == ["given", "given", "none", "none", "unsure"]
    assert np.isnan(tonics_of(labelling)).tolist() == [False, False, True, True, False]


def test_with_one_class_nothing_is_predicted():
    labelling = run(labels=np.where(TWO_EACH == 0, 0, -1))
    assert labelling.recordings["status"].tolist() == ["given"] * 2 + ["none"] * 30
    assert labelling.vectors.any(axis=1).all()


def test_an_archive_without_melody_is_refused():
    with pytest.raises(InputError, match="no recording has a melody"):
        run([np.zeros(100, np.float32)] * 2, [0, 1], np.nan)


def test_the_saved_model_labels_new_recordings_in_a_new_key(predict):
    labelling = predict(*(tune(label, 333, seconds=90) for label in range(4)))
    assert timeline(labelling) == np.arange(4).repeat(3).tolist()
    assert cents_off(tonics_of(labelling), 333).max() < 25


def test_an_unknown_scale_loses_confidence_and_silence_has_no_class(predict):
    whole_tones = improvise([0, 200, 400, 600, 800, 1000], 200, 60, np.random.default_rng(0))
    recordings = predict(whole_tones, 0 * whole_tones, *(tune(label, 200) for label in range(4))).recordings
    assert recordings["confidence"][0] <= 0.5 < recordings["confidence"][2:].median()
    assert recordings["status"][1] == "none"
