import hashlib
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from naghma.datasets.download import RecordFile
from naghma.datasets.split_zip import read_directory, read_member
from naghma.datasets.unpack import members
from naghma.errors import DownloadError
from tests.datasets.packing import split_zipped, tarred, write_files, zipped


@pytest.fixture
def unpack(ask, tmp_path):
    def contents(name, archive):
        write_files(tmp_path / "data/downloads", {name: archive})
        found = members([RecordFile(5, name, hashlib.md5(archive).hexdigest())], ask(), endings=[".wav"])
        return {name: path.read_text() for name, path in found.items()}

    return contents


@pytest.mark.parametrize(("name", "pack"), [("a.zip", zipped), ("a.tar.gz", tarred)])
def test_only_wanted_members_are_unpacked(name, pack, unpack):
    archive = pack({"x/e\u0301.WAV": "1", "x\\y.wav": "2", "x/._y.wav": "-", "__MACOSX/y.wav": "-", "x/y.txt": "-"})
    assert unpack(name, archive) == {"a/x/\u00e9.WAV": "1", "a/x/y.wav": "2"}


@pytest.mark.parametrize(("name", "pack"), [("a.zip", zipped), ("a.tar.gz", tarred)])
@pytest.mark.parametrize("member", ["../out.wav", "x/../../out.wav", "..\\out.wav", "C:out.wav", "{}/out.wav"])
def test_no_member_lands_outside_its_folder(name, pack, member, unpack, tmp_path):
    with pytest.raises(DownloadError, match="would land outside its folder"):
        unpack(name, pack({"fine.wav": "1", member.format(tmp_path): "2"}))
    assert not list(tmp_path.rglob("*.wav"))


def test_links_in_a_tar_lead_nowhere(unpack, tmp_path):
    archive = {"x": (tarfile.SYMTYPE, str(tmp_path)), "x/a.wav": "1", "b.wav": (tarfile.LNKTYPE, "x/a.wav")}
    assert unpack("a.tgz", tarred(archive)) == {"a/b.wav": "1", "a/x/a.wav": "1"}
    assert not (tmp_path / "a.wav").exists()


def test_a_zip_whose_utf8_names_are_not_flagged_keeps_its_accents(unpack):
    assert unpack("a.zip", zipped({"XX.wav": "1"}).replace(b"XX", "ó".encode())) == {"a/ó.wav": "1"}


@pytest.mark.parametrize(("name", "pack"), [("a.zip", zipped), ("a.tar.gz", tarred)])
def test_a_damaged_archive_leaves_no_half_filled_folder(name, pack, unpack, tmp_path):
    archive = pack({"a.wav": "1", "b.wav": np.random.default_rng(0).bytes(50_000)})
    with pytest.raises(DownloadError, match="cannot be unpacked"):
        unpack(name, archive[:40_000])
    assert not list((tmp_path / "store" / "datasets").iterdir())


def on_disk(folder, parts):
    write_files(folder, {str(number): part for number, part in enumerate(parts)})
    return [folder / str(number) for number in range(len(parts))]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.binary(max_size=200), min_size=1, max_size=8), st.integers(1, 6))
def test_a_split_member_is_read_from_just_the_parts_that_its_entry_names(contents, count):
    files = {f"{number}.wav": content for number, content in enumerate(contents)}
    with tempfile.TemporaryDirectory() as folder:
        paths = on_disk(Path(folder), split_zipped(files, count))
        for name, entry in read_directory(paths.__getitem__, count - 1).items():
            assert read_member({number: paths[number] for number in entry.parts}.__getitem__, entry) == files.pop(name)
    assert not files


@pytest.mark.skipif(not shutil.which("zip"), reason="needs Info-ZIP")
@pytest.mark.parametrize("options", [[], ["-0"], ["-fz"]], ids=["deflated", "stored", "zip64"])
def test_a_split_zip_made_by_info_zip_is_read(options, tmp_path):
    rng = np.random.default_rng(0)
    files = {f"clips/{number}.wav": rng.bytes(size) * 2 for number, size in enumerate([9_000, 90_000, 0, 30_000])}
    write_files(tmp_path, files)
    subprocess.run(["zip", "-q", "-s", "64k", *options, "all.zip", *files], cwd=tmp_path, check=True)
    paths = sorted(tmp_path.glob("all.z*"))
    assert len(paths) > 3
    entries = read_directory(paths.__getitem__, len(paths) - 1)
    assert {name: read_member(paths.__getitem__, entry) for name, entry in entries.items()} == files
    assert {name: entry.size for name, entry in entries.items()} == {name: len(files[name]) for name in files}


def test_a_damaged_split_zip_is_refused(tmp_path):
    paths = on_disk(tmp_path, split_zipped({"a.wav": np.random.default_rng(0).bytes(900)}, 3))
    paths[1].write_bytes(paths[1].read_bytes()[::-1])
    with pytest.raises(DownloadError, match="is damaged"):
        read_member(paths.__getitem__, read_directory(paths.__getitem__, 2)["a.wav"])
    with pytest.raises(DownloadError, match="is not the last part of a split zip"):
        read_directory(paths.__getitem__, 1)
