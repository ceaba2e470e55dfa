import hashlib
from dataclasses import replace

import pytest

from naghma.datasets import compmusic, fsd50k, irmas, otmm, saraga, tinysol
from naghma.datasets.dataset import Request
from naghma.datasets.sources import read_source
from naghma.settings.studies import Fetch, Source
from tests.datasets.packing import write_files
from tests.datasets.stand_ins import StandIns
from tests.datasets.zenodo import Zenodo


@pytest.fixture(scope="session")
def zenodo_server(tmp_path_factory):
    with Zenodo(tmp_path_factory.mktemp("zenodo")) as server:
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def zenodo(zenodo_server, monkeypatch, tmp_path):
    """Every test here has an empty project and store, and whatever it asks of Zenodo goes to the stand-in."""
    zenodo_server.clear()
    places = {"NAGHMA_STORE": str(tmp_path / "store"), "DVC_ROOT": str(tmp_path)}
    for name, value in (zenodo_server.environment | places).items():
        monkeypatch.setenv(name, value)
    return zenodo_server


@pytest.fixture(scope="session")
def stand_in_records():
    return StandIns(takes=3).records()


@pytest.fixture
def records(stand_in_records, monkeypatch):
    """The stand-in records, with their checksums pinned in place of the real ones."""
    for module in (compmusic, fsd50k, irmas, otmm, saraga, tinysol):
        pinned = [
            replace(file, md5=hashlib.md5(stand_in_records[file.record][file.key]).hexdigest()) for file in module.FILES
        ]
        monkeypatch.setattr(module, "FILES", tuple(pinned))
    return stand_in_records


@pytest.fixture
def at_hand(records, tmp_path):
    """Every record downloaded by hand, and every supplied dataset in its place."""
    for number, files in records.items():
        write_files(tmp_path / "data" / "downloads" / str(number), files)
    write_files(tmp_path / "data" / "supplied", StandIns(takes=3).supplied())


@pytest.fixture
def ask(tmp_path):
    def request(name="tinysol", *, task="instrument", retries=0, **options):
        return Request(Source(name=name, **options), Fetch(retries=retries, pause_s=0), task, tmp_path)

    return request


@pytest.fixture
def read(ask):
    return lambda name, **options: read_source(ask(name, **options))
