from dataclasses import replace
from itertools import islice, repeat
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from naghma.catalog.corrections import read_corrections
from naghma.catalog.records import LISTING
from naghma.datasets.demo import bank, instruments, modes, studio
from naghma.datasets.demo.playing import INSTRUMENTS, Performer, play_melody
from naghma.datasets.demo.repertoire import MODES, Note, improvise
from naghma.features.speech import find_speech, speech_scores


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def comb_peak_cents(samples, hz):
    """How far from `hz`, within a semitone, the strongest row of six harmonics lies."""
    spectrum = np.abs(np.fft.rfft(samples, 1 << 17)) ** 2
    offsets = np.arange(-100, 101)
    harmonics = np.outer(hz * 2 ** (offsets / 1200), np.arange(1, 7))
    power = spectrum[np.rint(harmonics / bank.RATE * (1 << 17)).astype(int)].sum(axis=1)
    return np.average(offsets, weights=power**2)


@pytest.fixture(scope="module")
def rendered_modes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("modes")
    return folder, modes.render(folder, seed=0, per_class=2)


@pytest.fixture
def listing_only(monkeypatch):
    monkeypatch.setattr(instruments, "_perform", lambda *_, **__: None)
    monkeypatch.setattr(modes, "_perform", lambda *_, **__: None)
    monkeypatch.setattr(studio, "save", lambda *_: None)


def test_the_bank_is_small_and_credited():
    assert sum(path.stat().st_size for path in bank.FOLDER.iterdir()) < 3_000_000
    assert "Frank Wen" in (bank.FOLDER / "CREDITS.md").read_text()


@pytest.mark.parametrize("study", [instruments, modes])
def test_a_seed_gives_the_same_bytes_and_another_seed_other_music(study, tmp_path):
    listings = [study.render(tmp_path / name, seed=seed, per_class=1) for name, seed in (("a", 3), ("b", 3), ("c", 4))]
    first, again, other = (contents(tmp_path / name) for name in "abc")
    assert first == again
    assert listings[0].equals(listings[1])
    assert list(listings[0]) == list(LISTING)
    assert sorted(first) == sorted(other) == list(listings[0]["path"])
    assert all(first[name] != other[name] for name in first)
    for name in listings[0].query("truth != ''")["file"]:
        samples, rate = soundfile.read(tmp_path / "a" / name)
        shortest_s, longest_s = (4, 10) if study is instruments else (35, 60)
        assert shortest_s <= len(samples) / rate <= longest_s
        assert 0.1 < np.abs(samples).max() < 1


@pytest.mark.parametrize(("study", "recordings", "labels"), [(instruments, 30, 8), (modes, 14, 5)])
def test_labels_are_few_and_spread_over_performers(study, recordings, labels, listing_only, tmp_path):
    listing = study.render(tmp_path, seed=0, per_class=0)
    music = listing[listing["truth"] != ""]
    assert listing["file"].is_unique
    assert music["truth"].value_counts().tolist() == [recordings] * 8
    assert music[music["label"] != ""].groupby("truth")["group"].nunique().tolist() == [labels] * 8
    assert not any(row.truth.lower() in row.file + row.group for row in music.itertuples())


def test_every_performer_plays_every_mode(listing_only, tmp_path):
    music = modes.render(tmp_path, seed=0, per_class=0).query("truth != ''")
    assert (music.groupby("group")["truth"].nunique() == len(MODES)).all()
    assert (music.groupby("truth")["tonic_hz"].count() == 7).all()
    assert music.query("label != '' and label != truth").empty


@pytest.mark.parametrize(("seed", "per_class"), [(0, 0), (7, 1), (8, 45)])
def test_shipped_corrections_mend_two_of_the_four_wrong_labels(seed, per_class, listing_only, tmp_path):
    wrong = instruments.render(tmp_path, seed=seed, per_class=per_class).query("label != '' and label != truth")
    corrections = read_corrections(Path(__file__).parents[2] / "data/corrections/demo.csv")
    # People add their own rows to this file.
    shipped = {(row.file, row.old_label, row.new_label) for row in corrections if row.who == "demo"}
    assert (len(wrong), len(shipped)) == (4, 2)
    assert shipped < set(zip(wrong["file"], wrong["label"], wrong["truth"], strict=True))


def test_the_given_tonic_is_heard(rendered_modes):
    folder, listing = rendered_modes
    for row in listing.dropna(subset="tonic_hz").itertuples():
        samples = soundfile.read(folder / row.file)[0]
        pieces = samples[-24 * bank.RATE :].reshape(3, -1)
        assert abs(np.median([comb_peak_cents(piece, row.tonic_hz) for piece in pieces])) < 15


def test_talks_are_all_speech_and_some_recordings_open_with_it(rendered_modes):
    folder, listing = rendered_modes
    openings = 0
    for row in listing.itertuples():
        speech = find_speech(speech_scores(soundfile.read(folder / row.file, dtype="float32")[0][: 30 * bank.RATE]))
        assert speech.all() if row.truth == "" else not speech[12:].any()
        openings += bool(row.truth) and speech[0]
    assert (listing["truth"] == "").sum() == 2
    assert openings == 3


@pytest.mark.parametrize("name", INSTRUMENTS)
@pytest.mark.parametrize("cents", [0, 150, 850])
def test_quarter_tones_are_played_in_tune(name, cents):
    rng = np.random.default_rng(0)
    for number in range(len(INSTRUMENTS[name].sounds)):
        performer = replace(
            Performer.draw(INSTRUMENTS[name], number, rng), ornament=0, vibrato_cents=0, intonation_cents=0
        )
        track = play_melody(performer, repeat([Note(cents, cents + 200, 3)]), 2, rng)
        assert abs(comb_peak_cents(track, 440 * 2 ** ((performer.tonic_key - 69) / 12 + cents / 1200))) < 12


@given(st.sampled_from(list(MODES.values())), st.integers(0, 1000), st.floats(0, 1))
def test_melodies_keep_to_their_scale(mode, seed, freedom):
    for phrase in islice(improvise(mode, np.random.default_rng(seed), freedom=freedom), 30):
        for note in phrase:
            assert {note.cents % 1200, note.upper_cents % 1200} <= set(mode.scale.values())
            assert 0 < note.upper_cents - note.cents <= 300
