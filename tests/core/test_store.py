import hashlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from naghma import store

HALF_WAY = """
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from naghma import store
with store.atomic_file(Path(sys.argv[1], "a.txt")) as file, store.atomic_folder(Path(sys.argv[1], "b")) as folder:
    file.write_text("new")
    (folder / "c.txt").write_text("new")
    print(flush=True)
    input()
"""


def half_way(folder):
    writer = subprocess.Popen([sys.executable, "-c", HALF_WAY, folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert writer.stdout.readline()
    return writer


def test_keys_follow_content_not_names_or_order(tmp_path):
    (tmp_path / "a").write_bytes(b"tar")
    assert store.content_key(tmp_path / "a") == hashlib.sha256(b"tar").hexdigest()[: store.KEY_LENGTH]
    assert store.value_key({"a": 1, "b": 2}) == store.value_key({"b": 2, "a": 1}) != store.value_key({"a": 2, "b": 1})
    assert store.code_key("store.py") != store.code_key("store.py", "errors.py")


def test_a_killed_writer_changes_nothing_and_is_cleared_up_by_the_next(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with half_way(tmp_path) as writer:
        writer.kill()
    assert (tmp_path / "a.txt").read_text() == "old"
    assert len(list(tmp_path.glob(".partial*"))) == 2
    store.write_text(tmp_path / "other.txt", "")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.txt", "other.txt"]


def test_a_living_writer_is_left_to_finish(tmp_path):
    with half_way(tmp_path) as writer:
        store.write_text(tmp_path / "a.txt", "other")
        writer.communicate(b"\n")
    assert writer.returncode == 0
    assert (tmp_path / "a.txt").read_text() == (tmp_path / "b" / "c.txt").read_text() == "new"


@pytest.mark.parametrize("atomic", [store.atomic_file, store.atomic_folder])
def test_an_interrupted_write_leaves_nothing(tmp_path, atomic):
    def write():
        with atomic(tmp_path / "a") as partial:
            partial.touch()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write()
    assert not list(tmp_path.iterdir())


def test_a_folder_is_replaced_whole_or_put_back(tmp_path, monkeypatch):
    def fill(name):
        with store.atomic_folder(tmp_path / "a") as folder:
            (folder / name).touch()

    def refuse_the_third(path, target, rename=Path.rename):
        if (path / "third").exists():
            raise OSError("refused")
        return rename(path, target)

    fill("first")
    fill("second")
    monkeypatch.setattr(Path, "rename", refuse_the_third)
    with pytest.raises(OSError, match="refused"):
        fill("third")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a", "second"]


def test_a_lock_is_on_the_place_however_it_is_spelt(tmp_path):
    def enter():
        with store.lock(tmp_path / "b" / ".." / "a"):
            return True

    with ThreadPoolExecutor(1) as pool:
        with store.lock(tmp_path / "a"):
            waiting = pool.submit(enter)
            assert not wait([waiting], timeout=0.2).done
        assert waiting.result(timeout=30)
