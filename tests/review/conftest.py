import shutil
from types import SimpleNamespace

import pytest

import naghma
from benchmarks.review_speed import write_large_index
from naghma.datasets.demo import concerts as rendering
from tests.commands.runs import TINY, make_table
from tests.review.archive import write_archive
from tests.review.browsers import Page, Served, chromium, firefox


@pytest.fixture(scope="package")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    table = make_table(folder / "given.csv", write_archive(folder / "archive"))
    return SimpleNamespace(folder=folder, archive=folder / "archive", table=table)


@pytest.fixture(scope="package")
def audit_run(source):
    naghma.audit(source.archive, source.table, out=source.folder / "audited", settings=TINY)
    return source.folder / "audited"


@pytest.fixture(scope="package")
def index_run(source):
    naghma.index(source.archive, out=source.folder / "indexed", settings=TINY)
    return source.folder / "indexed"


@pytest.fixture(scope="package")
def large_index(audit_run, tmp_path_factory):
    out = tmp_path_factory.mktemp("large")
    write_large_index(audit_run, out, recordings=100_000, chunks_each=1)
    return out


@pytest.fixture(scope="package")
def concert_run(tmp_path_factory):
    """`ensemble` and `mode`, on four tapes of three pieces. The first two tapes are labelled."""
    folder = tmp_path_factory.mktemp("concerts")
    rendering.render(folder, tapes=4, piece_s=20)
    settings = {f"ensemble.{key}": value for key, value in TINY.items()} | {"evaluate.map_points": 0}
    naghma.label(folder / "tapes", folder / "labels.csv", out=folder / "out", settings=settings)
    return folder / "out"


@pytest.fixture
def concerts(concert_run, tmp_path):
    """A copy of the results of a run with two tasks."""
    return shutil.copytree(concert_run, tmp_path / "concerts")


@pytest.fixture
def audited(audit_run, tmp_path):
    """A copy of the results of `naghma audit`."""
    return shutil.copytree(audit_run, tmp_path / "audited")


@pytest.fixture
def indexed(index_run, tmp_path):
    """A copy of the results of `naghma index`."""
    return shutil.copytree(index_run, tmp_path / "indexed")


@pytest.fixture(scope="package", params=[chromium, firefox], ids=lambda start: start.__name__)
def driver(request):
    with request.param() as started:
        started.set_window_size(1280, 900)
        yield started


@pytest.fixture
def browse(driver):
    """Serves a run's results, and gives the page, opened at a place. An error in its script fails the test."""
    pages = []

    def start(out, place=""):
        pages.append(Page(driver, Served(out)))
        pages[-1].open(place)
        return pages[-1]

    yield start
    errors = driver.execute_script("return window.errors ?? []")
    driver.get("about:blank")
    for page in pages:
        page.served.server.shutdown()
        page.served.session.wait()
    assert errors == []
