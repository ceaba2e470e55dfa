import os
import shutil

import pytest

from naghma.catalog.keys import content_keys
from naghma.errors import StoreError
from naghma.features import cache, decode, speech
from naghma.features.stored import Features, arrays_path, frames_path
from naghma.settings.features import Features as Settings
from naghma.store import content_key
from tests.features.sounds import play, talk, write

PLAIN = Settings(pretrained="none", speech="off")


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("NAGHMA_STORE", str(tmp_path / "store"))
    return tmp_path / "store"


def stored(settings, key):
    return [place(cache.cache_folder(settings), key).read_bytes() for place in (arrays_path, frames_path)]


def test_several_settings_share_one_decoding_and_equal_separate_runs(tmp_path, store, monkeypatch):
    all_settings, calls = [Settings(pretrained="none"), Settings(kind="pitch"), Settings(kind="chroma")], []
    key = content_key(path := write(tmp_path / "a.wav", play("reed", 3, 0) + talk(3)))
    (track := tmp_path / "b.pitch").write_text("".join(f"{row / 100}\t220\n" for row in range(200)))
    paths, stream, scores = {key: path, content_key(track): track}, decode.stream, speech.speech_scores
    monkeypatch.setattr(decode, "stream", lambda path, **options: calls.append("decode") or stream(path, **options))
    monkeypatch.setattr(speech, "speech_scores", lambda block: calls.append("speech") or scores(block))

    reasons = cache.fill_caches(paths, all_settings)
    assert calls == ["decode", "speech"]
    assert [list(own) for own in reasons] == [[content_key(track)], [], []]
    together = [stored(settings, key) for settings in all_settings]
    shutil.rmtree(store)
    assert [cache.fill_cache(paths, settings) for settings in all_settings] == reasons
    assert [stored(settings, key) for settings in all_settings] == together


def test_settings_of_different_rates_are_each_filled(tmp_path, store):
    all_settings = [PLAIN, PLAIN.model_copy(update={"sample_rate": 22_050}), PLAIN]
    key = content_key(path := write(tmp_path / "a.wav", play("reed", 2, 0)))
    assert cache.fill_caches({key: path}, all_settings) == [{}, {}, {}]
    frames = [len(Features.load(cache.cache_folder(settings), key).read_frames()) for settings in all_settings]
    assert frames == [101, 138, 101]


def test_nothing_is_stored_for_a_file_that_changed_after_it_was_hashed(tmp_path, store):
    key = content_key(path := write(tmp_path / "a.wav", play("reed", 1, 0)))
    write(path, play("bell", 1, 0))
    assert cache.fill_cache({key: path}, PLAIN) == {key: "it changed while this run was reading it; run again"}
    assert not list(cache.cache_folder(PLAIN).iterdir())


def test_a_file_that_is_another_only_while_it_is_decoded_is_decoded_again(tmp_path, store, monkeypatch):
    key = content_key(path := write(tmp_path / "a.wav", play("reed", 1, 0)))
    cache.fill_cache({key: path}, PLAIN)
    right, original, status, extract = stored(PLAIN, key), path.read_bytes(), path.stat(), cache.extract_together
    shutil.rmtree(store)

    def swapped(*arguments):
        monkeypatch.setattr(cache, "extract_together", extract)
        write(path, play("bell", 2, 0))
        found = extract(*arguments)
        path.write_bytes(original)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        return found

    monkeypatch.setattr(cache, "extract_together", swapped)
    assert cache.fill_cache({key: path}, PLAIN) == {}
    assert stored(PLAIN, key) == right


def test_keys_follow_files_of_one_size_and_time_that_swap_names(tmp_path, store):
    paths = {kind: write(tmp_path / f"{kind}.wav", play(kind, 1, 0)) for kind in ("bell", "reed")}
    for path in paths.values():
        os.utime(path, (1e9, 1e9))
    before = content_keys(paths)[0]
    spare = paths["bell"].rename(tmp_path / "spare")
    paths["reed"].rename(paths["bell"])
    spare.rename(paths["reed"])
    assert content_keys(paths)[0] == {"bell": before["reed"], "reed": before["bell"]}


def test_a_store_that_vanishes_or_cannot_be_written_is_named(tmp_path, store, monkeypatch):
    key = content_key(path := write(tmp_path / "a.wav", play("reed", 1, 0)))
    cache.fill_cache({key: path}, PLAIN)
    features = Features.load(folder := cache.cache_folder(PLAIN), key)
    shutil.rmtree(store)
    monkeypatch.setattr(cache, "content_key", lambda path: shutil.rmtree(store) or key)
    for use in (features.read_frames, lambda: Features.load(folder, key), lambda: cache.fill_cache({key: path}, PLAIN)):
        with pytest.raises(StoreError, match="set NAGHMA_STORE"):
            use()
    (store / "keys.sqlite").mkdir(parents=True)
    with pytest.raises(StoreError, match="set NAGHMA_STORE"):
        content_keys({"a.wav": path})
    monkeypatch.setenv("NAGHMA_STORE", str(path / "store"))
    with pytest.raises(StoreError, match="set NAGHMA_STORE"):
        cache.fill_cache({key: path}, PLAIN)
