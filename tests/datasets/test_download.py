import hashlib
import logging
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from naghma.datasets.dataset import Unavailable
from naghma.datasets.download import RecordFile, obtain, record_files
from naghma.errors import DownloadError
from tests.datasets.packing import write_files

KEY, CONTENT = "owner/-a [b] (c).bin", bytes(range(256)) * 40
FILE = RecordFile(5, KEY, hashlib.md5(CONTENT).hexdigest())


@pytest.fixture
def get(zenodo, ask):
    zenodo.records[5] = {KEY: CONTENT, "owner/-a b (c).bin": b"what the name matches as a pattern"}
    return lambda **options: obtain([FILE], ask(**options), unpacked_share=1)[FILE]


def kept(tmp_path):
    return [path for path in (tmp_path / "store" / "downloads").rglob("*") if path.is_file()]


def test_a_file_is_announced_and_fetched_once_however_many_ask(get, zenodo, caplog):
    caplog.set_level(logging.INFO, "naghma")
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: get(), range(2))
    assert first == second
    assert first.read_bytes() == CONTENT
    assert zenodo.downloads == [KEY]
    assert "Downloading 10.2 kB from Zenodo record 5" in caplog.text
    assert zenodo.agents[0].startswith("naghma")
    zenodo.clear()
    assert get() == first
    assert not zenodo.requests


def test_a_download_is_retried_past_the_rate_limit_a_break_and_damage(get, zenodo, tmp_path):
    zenodo.faults.update({5: ["limited"], KEY: ["limited", "cut", "damaged"]})
    assert get(retries=2).read_bytes() == CONTENT
    assert zenodo.downloads == [KEY] * 3
    assert len(kept(tmp_path)) == 1


@pytest.mark.parametrize(("fault", "cause"), [("damaged", "Checksum is INCORRECT"), ("limited", "429")])
def test_a_download_that_keeps_failing_says_why_and_leaves_nothing(fault, cause, get, zenodo, tmp_path):
    zenodo.faults[KEY] = [fault] * 9
    with pytest.raises(DownloadError, match=f"could not be downloaded .*{cause}.* by hand into {tmp_path}") as error:
        get()
    assert "\n" not in str(error.value)
    assert not kept(tmp_path)


def test_a_rate_limit_that_does_not_lift_is_an_error_even_for_an_optional_source(get, zenodo):
    zenodo.faults[5] = ["limited"] * 9
    with pytest.raises(DownloadError, match=r"Zenodo did not answer \(HTTP 429") as error:
        get(retries=2)
    assert not isinstance(error.value, Unavailable)
    assert len(zenodo.requests) == 3


@pytest.mark.parametrize(
    ("records", "kind", "message"),
    [
        ({5: {}}, Unavailable, "record 5 is restricted; ask for access, then download .* by hand"),
        ({}, DownloadError, "Zenodo has no record 5"),
        ({5: {KEY: b"changed"}}, DownloadError, f"no longer offers .* with md5 {FILE.md5}"),
        ({5: {KEY: CONTENT, "../up.zip": b"?"}}, DownloadError, "would land outside its folder"),
    ],
)
def test_a_record_that_cannot_be_used_is_refused_before_any_download(records, kind, message, get, zenodo):
    zenodo.records = records
    with pytest.raises(kind, match=message):
        get()
    assert not zenodo.downloads


def test_the_disk_is_checked_first(get, zenodo, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=15_000))
    with pytest.raises(DownloadError, match=r"20\.5 kB is needed in .* and 15\.0 kB is free"):
        get()
    assert not zenodo.downloads


@pytest.mark.parametrize("name", [f"5/{KEY}", FILE.name])
def test_a_file_downloaded_by_hand_is_checked_and_used_in_place(name, get, zenodo, tmp_path):
    write_files(tmp_path / "data/downloads", {name: CONTENT[:-1]})
    with pytest.raises(DownloadError, match="is incomplete or another file"):
        get()
    write_files(tmp_path / "data/downloads", {name: CONTENT})
    assert get() == tmp_path / "data/downloads" / name
    assert not zenodo.requests


def test_a_concept_number_leads_to_its_latest_version_and_is_then_pinned(zenodo, ask):
    zenodo.records[5], zenodo.latest[4] = {KEY: CONTENT}, 5
    assert record_files(4, ask()) == [FILE]
    zenodo.clear()
    assert record_files(4, ask()) == [FILE]


def test_a_record_of_class_folders_is_read_again_without_its_archive_or_zenodo(records, zenodo, read, tmp_path):
    zenodo.records = records
    listing = read("zenodo", record=7).listing
    assert [Path(path).read_text() for path in listing.path] == [file.removesuffix(".wav") for file in listing.file]
    zenodo.clear()
    shutil.rmtree(tmp_path / "store" / "downloads")
    assert read("zenodo", record=7).listing.equals(listing)


def test_fsd50k_fetches_only_the_parts_that_hold_its_clips(records, zenodo, read, tmp_path):
    zenodo.records = records
    tables = {key: content for key, content in records[4060432].items() if "audio" not in key}
    write_files(tmp_path / "data/downloads", tables)
    listing = read("fsd50k", classes=["Accordion"], parts=["train", "dev"]).listing
    assert [Path(path).read_text() for path in listing.path] == [f"Accordion/clip{take}" for take in range(3)]
    assert zenodo.downloads == ["FSD50K.dev_audio.zip", "FSD50K.dev_audio.z01"]


@pytest.mark.parametrize("name", [FILE.name, KEY.replace("/", "_")])
def test_a_key_with_a_slash_is_found_as_a_browser_saves_it(name, get, zenodo, tmp_path):
    write_files(tmp_path / "data/downloads/5", {name: CONTENT})
    assert get() == tmp_path / "data/downloads/5" / name
    assert not zenodo.requests


@pytest.mark.parametrize("key", ["C#.zip", "why?.zip", "a%20b.zip"])
def test_a_key_that_zenodo_get_would_misread_is_refused_by_name(key, zenodo, ask):
    zenodo.records[5] = {key: CONTENT}
    with pytest.raises(DownloadError, match=f"^{re.escape(key)} has a name that zenodo-get cannot fetch; .* by hand"):
        obtain([RecordFile(5, key, FILE.md5)], ask(), unpacked_share=1)
    assert not zenodo.downloads
