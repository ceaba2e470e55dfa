import shutil
import sys
from types import SimpleNamespace

import pytest

import naghma
from naghma import cli
from tests.commands.runs import TINY, make_archive, make_table


@pytest.fixture(scope="package")
def plain(tmp_path_factory):
    """One finished run, which tests may read but not change."""
    folder = tmp_path_factory.mktemp("plain")
    archive, out = folder / "archive", folder / "out"
    rows = make_archive(archive)
    labels = make_table(folder / "given.csv", rows)
    summary = naghma.label(archive, labels, out=out, settings=TINY)
    return SimpleNamespace(archive=archive, rows=rows, labels=labels, out=out, model=out / "model", summary=summary)


@pytest.fixture(scope="package")
def indexed(plain, tmp_path_factory):
    """The `--out` of an index of the same archive, which tests may read but not change."""
    naghma.index(plain.archive, out=(out := tmp_path_factory.mktemp("index") / "out"), settings=TINY)
    return out


@pytest.fixture
def out(plain, tmp_path):
    """A copy of that run's results."""
    return shutil.copytree(plain.out, tmp_path / "out")


@pytest.fixture
def command(monkeypatch, capsys):
    """Run `naghma ...` in this process. Returns the exit status, the output and the errors, as a shell sees them."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["naghma", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        said, code = capsys.readouterr(), stopped.value.code
        return (1, said.out, f"{said.err}{code}\n") if isinstance(code, str) else (code or 0, said.out, said.err)

    return run
