"""A small archive for the review page, and a client that asks the server what the page would."""

import uuid

import numpy as np

from naghma.catalog.corrections import decisions, read_corrections
from naghma.review.server import create_app
from naghma.review.session import Session
from tests.commands.runs import make_archive
from tests.features.sounds import play, write

MARKUP = "<img src=x onerror=document.title='run'>"
PERSIAN = "کنسرت/نی.wav"
MIXED = "mixed.wav"
"""35 seconds of bell, then 25 of reed."""
MISLABELLED = "reed-4.wav"
ORIGIN = {"Origin": "http://localhost"}


def write_archive(folder):
    """Eight short recordings of each kind, `PERSIAN` and `MIXED`. Returns table rows that label five of each kind,
    with `MISLABELLED` as a bell and the drums as `MARKUP`."""
    rows = make_archive(folder, each=8, given=5)
    write(folder / PERSIAN, play("reed", 3, 20))
    write(folder / MIXED, np.concatenate([play("bell", 35, 21), play("reed", 25, 22)]))
    return [
        f"{MISLABELLED},bell" if row.startswith(MISLABELLED) else row.replace(",drum", f",{MARKUP}") for row in rows
    ]


def kind_of(file):
    return "reed" if file == PERSIAN else file.partition("-")[0]


def in_force(out):
    return [row for row in decisions(read_corrections(out / "corrections.csv")) if not row.undone_at]


def said(out):
    """The file and new label of each row in force, and its times if it has any."""
    times = lambda row: () if row.start_s is None else (row.start_s, row.end_s)  # noqa: E731
    return [(row.file, row.new_label, *times(row)) for row in in_force(out)]


class Client:
    def __init__(self, out, *, who="tester", archive=None):
        self.session = Session(out, who=who, archive=archive)
        self.http = create_app(self.session, "secret").test_client()

    def get(self, path, **query):
        reply = self.http.get(f"/secret/{path}", query_string=query)
        return reply.json if reply.status_code == 200 else reply.text

    def post(self, path, **body):
        reply = self.http.post(f"/secret/{path}", json=body, headers=ORIGIN)
        return reply.json if reply.status_code == 200 else reply.text

    def rows(self, view, **query):
        return self.get("rows", view=view, **query)["rows"]

    def files(self, view, **query):
        return [row["file"] for row in self.rows(view, **query)]

    def item(self, file, **query):
        return self.get("item", file=file, **query)

    def decide(self, item, label=None, *, view="recordings", **more):
        """Give `label` to the item, or without one confirm it."""
        labelled = [{"start_s": item["start_s"], "end_s": item["end_s"], "label": label}]
        body = {name: item[name] for name in ("task", "file", "seen", "guess")}
        body |= {"id": f"d{uuid.uuid4().hex}", "view": view, "passages": item["confirm"] if label is None else labelled}
        return self.post("decide", **body | more)
