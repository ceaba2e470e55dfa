import os
import subprocess
import sys
from pathlib import Path

import pytest

from naghma.catalog.scan import scan
from naghma.errors import InputError

linux_names = pytest.mark.skipif(sys.platform != "linux", reason="other systems' disks do not hold such names")


def names(archive, pitch_tracks=False):
    return list(scan(archive, pitch_tracks=pitch_tracks))


def test_only_recordings_are_found(make_archive, caplog):
    wanted = ["B.WAV", "a/b/c/deep.opus", "film.Mp4", "z.m4a"]
    others = ["._B.WAV", "__MACOSX/z.m4a", ".trash/x.wav", "cover.jpg", "notes.txt", "odd.xyz", "t.pitch"]
    outputs = ["out/.naghma.json", "out/clip.wav", "begun/.naghma/lock", "begun/clip.wav"]
    caplog.set_level("INFO")
    assert names(make_archive(*wanted, *others, *outputs)) == wanted
    assert ".xyz (1)" in caplog.text
    assert ".pitch (1)" in caplog.text
    assert ".jpg" not in caplog.text


def test_the_name_is_composed_and_the_path_is_as_on_disk(make_archive):
    archive = make_archive("e\u0301.wav")
    assert scan(archive, pitch_tracks=False)["\u00e9.wav"].read_text("utf-8") == "e\u0301.wav"


def test_audio_wins_over_its_pitch_track(make_archive):
    archive = make_archive("a.pitch", "a.mp3", "b.PITCH", "x/a.pitch")
    assert names(archive, pitch_tracks=True) == ["a.mp3", "b.PITCH", "x/a.pitch"]


def test_links_are_followed_once(make_archive, tmp_path, caplog):
    archive = make_archive("tar/1.wav", "../elsewhere/2.wav", "../private/3.wav")
    for link, target in {"alias": "tar", "tar/loop": "..", "up": "..", "more": "../elsewhere", "self": "self"}.items():
        (archive / link).symlink_to(target)
    (archive / "gone.wav").symlink_to("nowhere.wav")
    assert names(archive) == ["gone.wav", "more/2.wav", "self/", "tar/1.wav"]
    assert all(f"{link}/ leads back" in caplog.text for link in ("alias", "tar/loop", "up"))


def test_an_unreadable_folder_is_listed(make_archive, monkeypatch, caplog):
    archive, scandir = make_archive("a.wav", "shut/b.wav"), os.scandir

    def refusing(path):
        if Path(path).name == "shut":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert names(archive) == ["a.wav", "shut/"]
    assert "shut/ cannot be read (Permission denied)" in caplog.text


@linux_names
def test_awkward_names_are_all_kept(make_archive, caplog):
    archive = make_archive("\u00e9.wav", "e\u0301.wav", "caf\udce9.wav")
    found = {file: path.name for file, path in scan(archive, pitch_tracks=False).items()}
    assert found == {"caf%E9.wav": "caf\udce9.wav", "\u00e9.wav": "\u00e9.wav", "\u00e9 (2).wav": "e\u0301.wav"}
    assert "Two files are both named" in caplog.text


def test_a_missing_archive_is_named(tmp_path):
    with pytest.raises(InputError, match="absent: there is no such folder"):
        scan(tmp_path / "absent", pitch_tracks=False)


def test_it_loads_no_heavy_library():
    check = "import sys, naghma.catalog.scan; assert not {'numpy', 'pandas', 'pydantic'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_a_title_that_opens_with_an_ellipsis_is_not_hidden(make_archive, caplog):
    caplog.set_level("INFO")
    archive = make_archive("...and more.wav", "...live/a.wav", ".partial.wav", "._a.wav", ".DS_Store")
    assert names(archive) == ["...and more.wav", "...live/a.wav"]
    assert "Hidden recordings and folders are not read (1): .partial.wav" in caplog.text
