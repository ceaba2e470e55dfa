import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from naghma.catalog.corrections import CORRECTIONS
from naghma.catalog.records import with_columns
from naghma.reporting import charts
from naghma.reporting.rendering import percent
from naghma.settings.studies import Study
from tests.reporting.runs import ROWS, small_run, table


class Page(HTMLParser):
    """The page as a browser would take it: its tags, its links, and the text of each section."""

    def __init__(self, workspace):
        super().__init__()
        self.tags, self.links, self.sections, self.section = set(), set(), {}, ""
        self.feed((workspace.out / "report.html").read_bytes().decode())
        self.sections = {name: " ".join(text.split()) for name, text in self.sections.items()}

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links |= {value for name, value in attrs if name in ("href", "src")}
        if tag == "section":
            self.section = dict(attrs)["id"]
        if tag in ("td", "th"):
            self.handle_data(" ")

    def handle_data(self, data):
        self.sections[self.section] = self.sections.get(self.section, "") + data


def read(workspace, name):
    return pd.read_csv(workspace.out / f"{name}.csv", keep_default_na=False)


def test_the_tables_have_the_promised_columns_and_rows(tmp_path):
    run = small_run()
    run.catalog["skipped"] = table("file reason", ("z.wav", "excluded"))
    run.tables["skipped"] = table("file reason", ("k.wav", "empty"))
    workspace, summary = run.finish(tmp_path)
    headers = {path.stem: path.read_text().splitlines()[0] for path in workspace.out.glob("*.csv")}
    assert headers == {
        "intervals": "metric,value,low,high,recordings,groups,draws",
        "labels": "file,label,confidence,status,duration_s",
        "scores": "file,ney,tar,zarb",
        "segments": "file,start_s,end_s,label,confidence",
        "skipped": "file,reason",
    }
    labels = read(workspace, "labels").set_index("file")
    assert list(labels.loc["e.wav"]) == ["tar", 1, "given", 10], "held out, and mistaken for ney"
    assert list(labels.loc["h.wav"]) == ["tar", 0.65, "unsure", 10]
    assert list(read(workspace, "scores").iloc[4]) == ["e.wav", 0.55, 0.225, 0.225]  # Softened to its confidence.
    assert list(read(workspace, "skipped")["file"]) == ["k.wav", "z.wav"]
    assert summary.lines() == [
        "10 recordings: 5 given, 2 sure, 2 unsure, 1 speech.",
        "2 skipped: skipped.csv says why.",
        "Estimated accuracy of the new labels: too few labels to tell.",
    ]
    page = Page(workspace)
    assert "Too few labels to tell" in page.sections["verdict"]
    assert "rendered" not in str(page.sections)
    assert all(link.startswith("#") or (workspace.out / link).is_file() for link in page.links)


def test_modes_get_a_tonic_and_a_profile_with_its_notes(tmp_path):
    run = small_run()
    profile = np.zeros(120)
    profile[[0, 15, 70, 110]] = 1
    run.labelling["profiles"] = {"ney": profile}
    workspace, _ = run.finish(tmp_path, task="mode")
    assert list(read(workspace, "labels")["tonic_hz"]) == [220] * 10
    assert Page(workspace).sections["profiles"].endswith(" 0 150 700 1100")


def test_an_audit_is_listed_and_kept_up_to_date(tmp_path):
    run = small_run()
    suspects = [("b.wav", "tar", "ney", 0.9, "sounds like ney"), ("a.wav", "ney", "ney", 0.1, "")]
    copies = [
        (1, file, label, "train", "identical", True, False) for file, label in [("x.wav", "ney"), ("y.wav", "tar")]
    ]
    run.audit |= {
        "suspects": table("file label suggested score reason", *suspects),
        "copies": table("set file label split kind conflict leak", *copies),
        "spellings": table("label other reason", ("Tar", "tar", "only the case differs")),
        "estimate": {"wrong": 1.0, "low": 0.0, "high": 2.0, "judged": 3.0},
    }
    run.labelling["recordings"].loc[[7, 9], "novel"] = 1
    workspace, summary = run.finish(tmp_path, suspects=True)
    assert list(read(workspace, "suspects").itertuples(index=False, name=None)) == suspects
    assert summary.lines()[-1] == "Wrong among the 3 given labels judged: about 1 (0 to 2)."
    checks = Page(workspace).sections["checks"]
    for text in ("b.wav tar ney 90%", "Labels disagree", "only the case differs", "new? 1 2"):
        assert text in checks
    assert "a.wav" not in checks
    small_run().finish(tmp_path)
    assert read(workspace, "suspects").empty


def test_only_the_random_sample_measures_accuracy(tmp_path):
    run = small_run()
    answers = [
        (file, "", label, "sample", "tar", 1) for file, label in run.catalog["recordings"][["file", "label"]].to_numpy()
    ]
    answers += [("x.wav", "", "tar", "next", "ney", 0), ("y.wav", "ney", "ney", "suspect", "tar", 0)]
    run.catalog["corrections"] = with_columns(table("file old_label new_label queue guess draw", *answers), CORRECTIONS)
    run.labelling["estimate"] = {"accuracy": 0.7, "low": 0.6, "high": 0.8}
    run.tables["truth"].loc[3, "original_label"] = "zarb"
    sections = Page(run.finish(tmp_path)[0]).sections
    assert re.search(r"Estimated accuracy 70% .* 2 of 5 .* 12% to 77%", sections["verdict"])
    assert "6 changes are in force, and 6 confirmations." in sections["corrections"]
    assert "Recordings kept from training 50.0% 66.7%" in sections["corrections"]


def test_a_study_shows_published_figures_and_sources(tmp_path):
    run = small_run()
    source = {
        "title": "Demo",
        "licence": "MIT",
        "citation": "A. Player",
        "rendered": True,
        "recordings": 10,
        "notes": [],
    }
    run.sources = {"sources": [source], "left_out": [{"title": "Nava", "reason": "not supplied"}]}
    run.catalog["recordings"].loc[[3, 4], "source"] = "tapes"
    published = [
        {"name": "Ours too", "value": 0.846, "source": "A paper", "metric": "hidden.propagation.recording.accuracy"},
        {"name": "Theirs alone", "value": 0.5, "source": "A paper"},
    ]
    study = Study(sources=["irmas"], published=published, protocol="We split by song.")
    sections = Page(run.finish(tmp_path, study=study)[0]).sections
    assert re.search("We split by song.*Ours too 84.6% 75.0%.*Theirs alone 50.0% not measured", sections["published"])
    assert re.search("10 rendered recordings.*MIT.*A. Player.*Left out: Nava not supplied", sections["sources"])
    assert "rendered" in sections["verdict"]
    assert "tapes 2 50.0% 50.0%" in sections["methods"]


def test_users_text_stays_text(tmp_path):
    names = {"ney": '=1+"><script>x</script>', "tar": "سه‌تار & {{ 7 }}", "zarb": "file"}
    rows = [
        (f"<img src=x>सारंगी{file}", part, names.get(truth, ""), names.get(label, ""), *rest)
        for file, part, truth, label, *rest in ROWS
    ]
    run = small_run(rows, list(names.values()))
    run.labelling["profiles"] = dict.fromkeys(names.values(), np.ones(12))
    workspace, _ = run.finish(tmp_path, map_points=100)
    page = Page(workspace)
    assert not page.tags & {"script", "img"}
    for name in names.values():
        assert all(name in page.sections[section] for section in ("classes", "confusion", "map", "profiles"))
    assert "<img src=x>सारंगीj.wav" in page.sections["checks"]
    assert read(workspace, "labels")["label"][0] == "'" + names["ney"]
    assert read(workspace, "scores").shape == (10, 4)


def test_the_page_does_not_grow_with_the_archive(tmp_path):
    sizes = []
    for copies in (20, 500):
        run = small_run([(f"{copy:03}{file}", *rest) for copy in range(copies) for file, *rest in ROWS])
        sizes.append((run.finish(tmp_path, map_points=20)[0].out / "report.html").stat().st_size)
    assert sizes[1] < 1.02 * sizes[0]


@pytest.mark.parametrize("rows", [ROWS[:1], [ROWS[8]]], ids=["one labelled recording", "nothing but speech"])
def test_the_smallest_archives_get_a_page(tmp_path, rows):
    workspace, _ = small_run(rows).finish(tmp_path, suspects=True, map_points=100)
    assert len(read(workspace, "labels")) == 1
    assert "nan" not in str(Page(workspace).sections).lower()


def test_of_many_classes_the_matrix_keeps_the_confused_ones():
    cells = [(f"c{i:03}", f"c{i:03}", 10) for i in range(200)] + [("c198", "c199", 7)]
    matrix = ElementTree.fromstring(charts.confusion_matrix(table("label predicted count", *cells)))
    titles = [title.text for title in matrix.findall(".//{*}g/{*}title")]
    assert "c198 as c199: 7 (41%)" in titles
    assert len(titles) == charts.CONFUSION_CLASSES + 1


def test_only_all_is_a_hundred_percent():
    assert [percent(0.999), percent(0.9999, 1), percent(1.0), percent(0.5)] == ["99%", "99.9%", "100%", "50%"]
