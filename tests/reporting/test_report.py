import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from naghma.catalog.corrections import CORRECTIONS
from naghma.catalog.records import with_columns
from naghma.reporting import charts
from naghma.reporting.classes import scored_classes, weak_classes
from naghma.reporting.metrics import by_class
from naghma.reporting.rendering import percent
from naghma.reporting.timelines import timelines
from naghma.settings.reporting import Report
from naghma.settings.studies import Study
from naghma.steps.report import report_tasks
from tests.reporting.runs import CLASSES, ROWS, small_run, table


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
        "segments": "file,start_s,end_s,label,confidence,status",
        "pieces": "file,piece,start_s,end_s,start,end,instrument,instrument_confidence,instrument_status",
        "clusters": "cluster,file,label,confidence",
        "skipped": "file,reason",
    }
    labels = read(workspace, "labels").set_index("file")
    assert list(labels.loc["e.wav"]) == ["tar", 1, "given", 10], "held out, and mistaken for ney"
    assert list(labels.loc["h.wav"]) == ["tar", 0.65, "unsure", 10]
    assert list(read(workspace, "scores").iloc[4]) == ["e.wav", 0.55, 0.225, 0.225]  # Scaled to its confidence.
    assert list(read(workspace, "skipped")["file"]) == ["k.wav", "z.wav"]
    assert summary.lines() == [
        "10 recordings: 5 given, 2 sure, 2 unsure, 1 speech.",
        "2 skipped: skipped.csv says why.",
        "The accuracy of the new labels cannot be estimated.",
    ]
    page = Page(workspace)
    assert "Cannot tell" in page.sections["verdict"]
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
    assert "4 changes are in force, and 3 confirmations." in sections["corrections"]
    assert "Recordings kept from training 6 50.0% 66.7%" in sections["corrections"]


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


def test_few_labels_give_ranges_and_name_no_weakest_class(tmp_path):
    classes = Page(small_run().finish(tmp_path)[0]).sections["classes"]
    # Of three recordings of tar two are found, and nothing else is called tar.
    assert "tar 2 1 1 40 s 3 21\N{EN DASH}94% 34\N{EN DASH}100% 34\N{EN DASH}97%" in classes
    assert "cannot tell which class is weakest" in classes
    assert "help most among the recordings guessed as tar and zarb, which hold 2 of the 2 unsure guesses" in classes


def test_many_labels_name_the_weak_class(tmp_path):
    run = small_run([(f"{copy:03}{file}", *rest) for copy in range(30) for file, *rest in ROWS])
    assert "zarb is clearly weaker than the rest" in Page(run.finish(tmp_path)[0]).sections["classes"]


def test_one_mistake_beside_lucky_classes_names_no_weak_class():
    truth = pd.Series(list("aaabbbcccddddddeeeeeeeee"))
    predicted = truth.mask(truth.index == 9, "")
    pairs = pd.DataFrame({"label": truth, "predicted": predicted}).value_counts().reset_index()
    assert weak_classes(scored_classes(by_class(truth, predicted), pairs)) == []
    predicted = truth.mask(truth == "d", "")
    assert weak_classes(scored_classes(by_class(truth, predicted), pairs)) == ["d"]


def test_the_range_of_f1_holds_the_true_value():
    rng, names = np.random.default_rng(0), np.array(list("abcd"))
    truth, held = np.repeat(np.arange(4), 5), []
    for _ in range(40):
        predicted = np.where(rng.random(20) < 0.7, truth, (truth + rng.integers(1, 4, 20)) % 4)
        pairs = pd.DataFrame({"label": names[truth], "predicted": names[predicted]})
        scored = scored_classes(by_class(names[truth], names[predicted]), pairs.value_counts().reset_index())
        held += ((scored["f1_low"] <= 0.7) & (scored["f1_high"] >= 0.7)).tolist()
    assert np.mean(held) > 0.92


def test_every_label_that_may_be_wrong_is_listed_and_no_other(tmp_path):
    run = small_run()
    scores = [0.9] * 26 + [0.3] * 4 + [0.08, 0.0]
    rows = [
        (f"s{at}.wav", "تار", "ney", score, "it sounds more like ney (94%) than تار (under 1%)")
        for at, score in enumerate(scores)
    ]
    run.audit["suspects"] = table("file label suggested score reason", *rows)
    run.audit["estimate"] = {"wrong": 28.0, "low": 20.0, "high": 32.0, "judged": 300.0}
    workspace, _ = run.finish(tmp_path, suspects=True)
    page = Page(workspace)
    assert re.findall(r"s(\d+)\.wav", page.sections["checks"]) == [str(at) for at in range(28)]
    assert "94%" not in page.sections["checks"]
    assert "than <bdi>تار</bdi>" in (workspace.out / "report.html").read_text()
    assert re.search(r"Audit of trial, \d{4}-\d\d-\d\d", page.sections[""])


def test_a_cluster_gives_its_guesses_with_counts_and_lists_its_members(tmp_path):
    run = small_run()
    run.labelling["recordings"].loc[[4, 5, 6, 7, 9], "novel"] = 1
    workspace, _ = run.finish(tmp_path)
    assert "new? 1 4 tar 2 of 4ney 1 of 4zarb 1 of 4" in Page(workspace).sections["checks"]
    assert read(workspace, "clusters")["file"].tolist() == ["f.wav", "g.wav", "h.wav", "j.wav"]


def test_a_held_out_recording_is_given_everywhere_and_figures_show_their_counts(tmp_path):
    sections = Page(small_run().finish(tmp_path, map_points=100)[0]).sections
    assert "e.wav tar (given)" in sections["map"]
    assert "e.wav" not in sections["checks"]
    assert re.search(r"Of these, 2 were held out .* 3 of 3 \(100%\) such .* 1 of 2 \(50%\) such", sections["verdict"])


def test_the_length_chart_has_only_known_labels_and_real_lengths(tmp_path):
    run = small_run()
    run.tables["lengths"] = table("length_s ssa averaging windows chosen", (5, 0.9, 0.9, 8, "ssa"))
    assert "training" not in Page(run.finish(tmp_path)[0]).sections
    windows = [("f.wav", length_s, 0, "averaging", "ney") for length_s in (1, 5, 60)]
    run.tables["windows"] = table("file length_s start_s method predicted", *windows)
    assert Page(run.finish(tmp_path)[0]).sections["training"].endswith("Inputs scored: 1 of 1 s, 1 of 5 s.")


def test_long_names_stay_apart_when_shortened():
    stem = "Hindustani classical vocal, "
    names = [f"{stem}khayal", f"{stem}dhrupad", f"{stem}a {'x' * 40} 1", f"{stem}b {'x' * 40} 1", "tar"]
    names += [f"{stem}a {'x' * 40} 2"]
    short = charts.short_names(names)
    assert (short[names[0]].split()[-1][-6:], short[names[1]][-7:], short["tar"]) == ("khayal", "dhrupad", "tar")
    assert len(set(short.values())) == len(names)
    assert max(map(len, short.values())) <= 24


def test_a_timeline_has_a_lane_for_each_label_and_a_bounded_size():
    rows = [
        ("a.wav", 0, 300, "tar", "sure"),
        ("a.wav", 150, 600, "daf", "unsure"),
        ("a.wav", 599.9, 600, "ney", "given"),
    ]
    rows += [("b.wav", start, start + 1, f"c{start % 20}", "sure") for start in range(36000)]
    recordings = table("file duration_s", ("a.wav", 600), ("b.wav", 36000))
    pieces = table("file start_s", ("a.wav", 0), ("a.wav", 400))
    short, long = timelines(recordings, {"ensemble": table("file start_s end_s label status", *rows)}, pieces)
    assert [(lane.label, lane.firm, lane.unsure) for lane in short.lanes["ensemble"].shown] == [
        ("daf", [], [(75, 225)]),
        ("tar", [(0, 150)], []),
        ("ney", [(299, 1)], []),
    ]
    lanes = long.lanes["ensemble"]
    assert (short.piece_starts, lanes.others, [len(lane.firm) for lane in lanes.shown]) == ([200], 12, [1] * 8)


def tape_run(classes, *parts):
    """`small_run`, with its last recording a tape of 100 s for each (label, status) in `parts`."""
    run = small_run()
    rows = [("j.wav", 100.0 * at, 100.0 * at + 100, *part, 0.9) for at, part in enumerate(parts)]
    segments = run.labelling["segments"].query("file != 'j.wav'")
    run.labelling["segments"] = pd.concat([segments, table("file start_s end_s label status confidence", *rows)])
    run.labelling["recordings"].loc[9, "duration_s"] = 100.0 * len(parts)
    run.labelling["classes"] = classes
    for name in ("scores", "chunk_scores"):
        added = (0, 0), (0, len(classes) - len(CLASSES))
        run.labelling[name] = {method: np.pad(scores, added) for method, scores in run.labelling[name].items()}
    return run


def test_every_class_of_a_tape_is_listed_and_a_suspect_passage_has_its_times(tmp_path):
    parts = ("zarb", "unsure"), ("zither", "given"), ("zarb", "given"), ("tar", "sure"), ("applause", "applause")
    run = tape_run([*CLASSES, "zither", "zurna"], *parts)
    suspect = ("j.wav", "zither", "ney", 0.9, "", 100.0, 200.0)
    run.audit["suspects"] = table("file label suggested score reason start_s end_s", suspect)
    sections = Page(run.finish(tmp_path)[0]).sections
    for row in ("zither 1 0 0 100 s", "zarb 2 0 0 4 min", "tar 2 2 1 2 min", "zurna 0 0 0"):
        assert row in sections["classes"]
    assert "applause" not in sections["classes"]
    assert "j.wav1:40 to 3:20 zither ney 90%" in sections["checks"]


def test_a_tape_is_judged_by_its_pieces_and_by_each_of_its_labels(tmp_path):
    run = tape_run(CLASSES, ("ney", "sure"), ("tar", "unsure"))
    run.labelling["pieces"] = run.labelling["segments"].assign(piece=1, tonic_hz=220.0)
    run.labelling["out_of_fold"] = table("file label predicted", *[("a.wav", name, name) for name in CLASSES])
    run.tables["truth"] = run.tables["truth"][:0]
    sections = Page(run.finish(tmp_path)[0]).sections
    assert "hold 10 pieces, which pieces.csv lists: 3 given, 4 sure, 3 unsure." in sections["verdict"]
    assert "j.wav1:40 to 3:20 tar 90% 100 s" in sections["checks"]
    assert "taken for" not in sections["confusion"]
    assert sections["classes"].count(" 1 21\N{EN DASH}100%") == 3


def test_several_tasks_share_one_page(tmp_path):
    out, workspaces = tmp_path / "out", {}
    for task, label in {"instrument": "ney", "mode": "tar"}.items():
        run = tape_run(CLASSES, (label, "sure"), ("applause", "applause"))
        workspaces[task] = replace(run.finish(tmp_path / task)[0], out=out / task)
    report_tasks(workspaces, Report(), out=out, study=None, suspects=False)
    page = Page(replace(workspaces["mode"], out=out))
    assert {"instrument-verdict", "mode-classes"} <= page.sections.keys()
    assert "j.wav Instrumentney100 s Modetar100 s applause100 s" in page.sections["timelines"]
    assert "mode/labels.csv" in page.links
    assert all(link.startswith("#") or (out / link).is_file() for link in page.links)


def test_only_all_is_a_hundred_percent():
    assert [percent(0.999), percent(0.9999, 1), percent(1.0), percent(0.5)] == ["99%", "99.9%", "100%", "50%"]
