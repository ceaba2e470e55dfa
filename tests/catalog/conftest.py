import pytest


@pytest.fixture
def make_archive(tmp_path):
    """An archive of files that each hold their own name, which is enough where nothing is decoded."""

    def make(*names):
        archive = tmp_path / "archive"
        for name in names:
            (archive / name).parent.mkdir(parents=True, exist_ok=True)
            (archive / name).write_bytes(name.encode(errors="surrogateescape"))
        return archive

    return make


@pytest.fixture
def make_table(tmp_path):
    def make(content, name="labels.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return make
