"""Kills, full disks, other runs and other people's files."""

import errno
import json
import logging
import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import naghma
from naghma.errors import InputError, ModelError
from naghma.features import decode
from naghma.model.saved import FORMAT, load_model
from naghma.steps.out_folder import claimed
from naghma.steps.workspace import Workspace
from tests.commands.runs import OPTIONS, TINY, contents, make_table, read

CORRECTION = ["bell-5.wav,,gong"], "file,old_label,new_label"


def publish(out, **files):
    with claimed(out, command="label") as run:
        for name, text in files.items():
            (run.drafts / f"{name}.csv").write_text(text)


def before_each_change(monkeypatch, action):
    """Call `action` with the path concerned before any file is written, moved or removed."""
    busy = []

    def watched(change, place):
        def changed(*arguments, **options):
            if not busy:
                busy.append(True)
                try:
                    action(change.__name__, Path(arguments[place]))
                finally:
                    busy.clear()
            return change(*arguments, **options)

        return changed

    for name, place in {"replace": 1, "rename": 1, "unlink": 0, "write_bytes": 0, "mkdir": 0}.items():
        monkeypatch.setattr(Path, name, watched(getattr(Path, name), place))


def test_a_kill_at_any_moment_leaves_whole_results(plain, out, tmp_path, monkeypatch):
    """What is on disk before each change is just what a kill at that moment would leave."""
    make_table(out / "corrections.csv", *CORRECTION)
    old, moments = contents(out), []

    def remember(change, path):
        record = out / ".naghma" / "written.json"
        state = contents(out), (out / ".naghma.json").read_bytes(), record.read_bytes()
        if state not in (seen for seen, _ in moments):
            moments.append((state, shutil.copytree(out, tmp_path / str(len(moments)), copy_function=os.link)))

    with monkeypatch.context() as patched:
        before_each_change(patched, remember)
        naghma.label(plain.archive, plain.labels, out=out, settings=TINY)
    new = contents(out)
    assert new["labels.csv"] != old["labels.csv"]
    assert len(moments) > 8
    for (files, *_), left in moments:
        assert old.keys() & new.keys() <= files.keys()
        assert all(held in (old.get(name), new.get(name)) for name, held in files.items())
        assert len(load_model(left / "model").classes) in (3, 4)
        assert (Workspace.find(left).data / "audit").is_dir()

    left = moments[len(moments) // 2][1]
    naghma.label(plain.archive, plain.labels, out=left, settings=TINY)
    assert contents(left, "[!.r]*") == contents(out, "[!.r]*")
    assert not list(left.glob("*edited*"))
    assert len(list(left.glob(".naghma/run-*"))) == 1


def test_a_disk_that_fills_at_any_moment_of_publishing_changes_nothing(tmp_path, monkeypatch):
    publish(tmp_path, labels="old", scores="old")
    old = contents(tmp_path)
    for room in range(100):
        writes = iter(range(room))

        def fill(change, path, writes=writes):
            if change in ("write_bytes", "mkdir") and not path.exists() and next(writes, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patched:
            before_each_change(patched, fill)
            try:
                publish(tmp_path, labels="new", scores="new")
                break
            except OSError:
                assert contents(tmp_path) == old
    assert room > 2
    assert contents(tmp_path) == {"labels.csv": b"new", "scores.csv": b"new"}
    assert len(list(tmp_path.glob(".naghma/run-*"))) == 1


@pytest.mark.parametrize("largest", [100, 12_000, 400_000])
def test_a_write_that_the_system_refuses_is_one_line(plain, out, command, tmp_path, monkeypatch, largest):
    """A limit on the size of files stands in for a full disk. Each size stops a different writer."""
    resource = pytest.importorskip("resource")
    monkeypatch.setenv("NAGHMA_STORE", str(shutil.copytree(os.environ["NAGHMA_STORE"], tmp_path / "store")))
    make_table(out / "corrections.csv", *CORRECTION)
    old, runs = contents(out), list(out.glob(".naghma/*"))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) is signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (largest, limits[1]))
    try:
        status, _, errors = command("label", plain.archive, "--labels", plain.labels, "--out", out, *OPTIONS)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1
    assert errors.splitlines()[-1].startswith("naghma: ")
    assert (contents(out), list(out.glob(".naghma/*"))) == (old, runs)
    assert not list(tmp_path.rglob(".partial*"))


def test_an_interrupted_run_resumes_with_the_next_recording(plain, command, tmp_path, monkeypatch):
    decoded, stream = [], decode.stream

    def interrupted(path, **options):
        decoded.append(path.name)
        if len(decoded) == 10:
            raise KeyboardInterrupt
        return stream(path, **options)

    monkeypatch.setenv("NAGHMA_STORE", str(tmp_path / "store"))
    monkeypatch.setattr(decode, "stream", interrupted)
    line = "label", plain.archive, "--labels", plain.labels, "--out", tmp_path / "out", *OPTIONS
    assert command(*line)[0] == 130
    assert command(*line)[0] == 0
    assert (len(decoded), len(set(decoded))) == (19, 18)
    assert read(tmp_path / "out", "scores").equals(read(plain.out, "scores"))


def test_two_runs_fill_one_store_at_once(plain, tmp_path, monkeypatch):
    monkeypatch.setenv("NAGHMA_STORE", str(tmp_path / "store"))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda name: naghma.predict(plain.model, plain.archive, out=tmp_path / name), "ab"))
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert read(tmp_path / "a")["label"].equals(read(plain.out)["label"])


def test_a_killed_runs_folder_goes_before_the_next_starts(tmp_path):
    (tmp_path / ".naghma" / "run-killed" / "drafts").mkdir(parents=True)
    with claimed(tmp_path, command="label") as run:
        assert list(tmp_path.glob(".naghma/run-*")) == [run.data]


def test_a_second_run_waits_its_turn(tmp_path, caplog):
    waiting = threading.Event()
    caplog.set_level(logging.INFO, "naghma")
    caplog.handler.addFilter(lambda record: waiting.set() or True)
    with ThreadPoolExecutor(1) as pool:
        with claimed(tmp_path, command="label") as run:
            second = pool.submit(publish, tmp_path, labels="second")
            assert waiting.wait(60)
            (run.drafts / "labels.csv").write_text("first")
        second.result()
    assert "Waiting for another run" in caplog.text
    assert contents(tmp_path) == {"labels.csv": b"second"}


@pytest.mark.parametrize("name", ["labels.csv", "thesis.docx", "model/mine.bin"])
def test_someone_elses_folder_is_refused_and_left_alone(plain, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"did not write, such as {name.split('/')[0]}; give another --out"):
        naghma.label(plain.archive, plain.labels, out=tmp_path, settings=TINY)
    assert contents(tmp_path, "*") == {name: b"mine"}
    assert not (tmp_path / ".naghma").exists()


def test_a_failed_first_run_gives_no_claim_on_the_folder(plain, tmp_path):
    with pytest.raises(InputError, match="two classes"):
        naghma.label(plain.archive, out=tmp_path, settings=TINY)
    naghma.predict(plain.model, plain.archive / "bell-0.wav", out=tmp_path)
    with pytest.raises(InputError, match="holds the results of `naghma predict`"):
        naghma.label(plain.archive, plain.labels, out=tmp_path, settings=TINY)


def test_nothing_that_someone_edited_or_added_is_lost(plain, out, caplog):
    added = {"model/notes.txt": b"mine", "mine.csv": b"mine too"}
    for name, held in (added | {"labels.csv": b"edited", "model/model.json": b"edited too"}).items():
        (out / name).write_bytes(held)
    naghma.label(plain.archive, plain.labels, out=out, settings=TINY)
    assert added.items() <= contents(out).items()
    assert [path.read_bytes() for path in sorted(out.rglob("*.edited-*"))] == [b"edited", b"edited too"]
    assert "labels.csv was edited, and is kept as labels.edited-" in caplog.text
    assert read(out).equals(read(plain.out))


def test_an_edit_during_a_run_is_kept_too(tmp_path):
    publish(tmp_path, labels="old")
    with claimed(tmp_path, command="label") as run:
        (tmp_path / "labels.csv").write_text("edited")
        (run.drafts / "labels.csv").write_text("new")
    assert sorted(contents(tmp_path).values()) == [b"edited", b"new"]


def test_a_damaged_record_loses_nothing(tmp_path):
    publish(tmp_path, labels="old")
    (tmp_path / ".naghma" / "written.json").write_text("{")
    publish(tmp_path, labels="new")
    assert sorted(contents(tmp_path).values()) == [b"new", b"old"]


def _rewrite(**changes):
    def damage(model):
        about = json.loads((model / "model.json").read_bytes()) | changes
        (model / "model.json").write_text(json.dumps({key: value for key, value in about.items() if value is not None}))

    return damage


def _name_a_lost_encoder(model):
    settings = json.loads((model / "model.json").read_bytes())["settings"]
    settings["features"]["pretrained"] = ["nobody/nothing"]
    _rewrite(settings=settings)(model)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (_rewrite(format=FORMAT + 1), f"format {FORMAT + 1}, from a newer naghma"),
        (_rewrite(classes=["bell"]), "names 1 classes, and its weights have 3"),
        (_rewrite(lengths=None), "it lacks 'lengths'"),
        (_rewrite(lengths=1), "is damaged"),
        (_rewrite(settings={"features": {}, "train_encoder": {"network": "persian"}}), "damaged .*state_dict"),
        (_rewrite(settings={"features": {}, "seeds": 1}), "unknown key 'seeds'"),
        (_name_a_lost_encoder, "needs the pretrained model nobody/nothing"),
        (lambda model: (model / "model.json").write_text("[]"), "is damaged"),
        (lambda model: (model / "model.json").write_bytes(b"\xff\x00{"), "is damaged"),
        (lambda model: (model / "model.json").unlink(), "has no model.json"),
        (lambda model: os.truncate(next(model.glob("*.safetensors")), 999), "not the file that was saved"),
        (lambda model: next(model.glob("*.safetensors")).unlink(), "is damaged .*No such file"),
    ],
)
def test_a_damaged_or_newer_model_is_refused_by_name(plain, tmp_path, damage, message):
    model = shutil.copytree(plain.model, tmp_path / "model")
    damage(model)
    with pytest.raises(ModelError, match=message) as refusal:
        naghma.predict(model, plain.archive, out=tmp_path / "out")
    assert str(model) in str(refusal.value)
    assert "\n" not in str(refusal.value)
    assert not (tmp_path / "out").exists()
