"""A finished run of ten recordings, small enough to score by hand, that tests alter and write to a workspace."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from naghma.auditing.result import Audit
from naghma.catalog.corrections import CORRECTIONS
from naghma.catalog.holdout import LabelPool
from naghma.catalog.records import ANNOTATIONS, SKIPPED, Catalog, save_tables, with_columns
from naghma.labelling.result import Labelling
from naghma.settings.reporting import Evaluate, Report
from naghma.steps.evaluate import evaluate
from naghma.steps.report import report
from naghma.steps.workspace import Workspace
from naghma.store import write_json

CLASSES = ["ney", "tar", "zarb"]

# file, part, the right label, the prediction, its confidence and status
ROWS = [
    ("a.wav", "train", "ney", "ney", 1.0, "given"),
    ("b.wav", "train", "tar", "tar", 1.0, "given"),
    ("c.wav", "train", "zarb", "zarb", 1.0, "given"),
    ("d.wav", "held_out", "ney", "ney", 0.95, "sure"),
    ("e.wav", "held_out", "tar", "ney", 0.55, "unsure"),
    ("f.wav", "hidden", "ney", "ney", 0.95, "sure"),
    ("g.wav", "hidden", "tar", "tar", 0.95, "sure"),
    ("h.wav", "hidden", "tar", "tar", 0.65, "unsure"),
    ("i.wav", "hidden", "zarb", "", 0.0, "speech"),
    ("j.wav", "", "", "zarb", 0.45, "unsure"),
]


def table(columns, *rows):
    return pd.DataFrame(rows, columns=columns.split())


def peaked(labels, classes=CLASSES):
    """Scores that favour each of `labels`, and zeros for an empty one."""
    return np.array([[(0.1 + 0.7 * (name == label)) * bool(label) for name in classes] for label in labels])


@dataclass
class Run:
    """The fields of each stage's output, as dictionaries that a test may change."""

    catalog: dict
    labelling: dict
    audit: dict
    tables: dict
    sources: dict = field(default_factory=lambda: {"sources": [], "left_out": []})

    def write(self, root):
        workspace = Workspace("trial", root / "data", root / "models", root / "out", root / "corrections.csv")
        for stage in ("propagate", "audit", "truth", "features", "train_ssa"):
            (workspace.data / stage).mkdir(parents=True, exist_ok=True)
        Catalog(**self.catalog).save(workspace.data / "catalog")
        LabelPool(Catalog(**self.catalog), self.tables["truth"]).save(workspace.data / "truth" / "pool")
        Labelling(**self.labelling).save(workspace.data / "propagate")
        suspects = self.audit["suspects"]
        times = {name: suspects.get(name, np.nan) for name in ("start_s", "end_s")}
        Audit(**self.audit | {"suspects": suspects.assign(**times)}).save(workspace.data / "audit")
        for stage, names in {
            "truth": ["truth"],
            "features": ["skipped", "damaged"],
            "train_ssa": ["windows", "lengths"],
        }.items():
            save_tables(workspace.data / stage, {name: self.tables[name] for name in names})
        write_json(workspace.data / "fetch" / "sources.json", self.sources)
        return workspace

    def finish(self, root, *, task="instrument", study=None, suspects=False, map_points=0, rows=15):
        """The workspace and the summary, after `evaluate` and `report`."""
        workspace = self.write(root)
        evaluate(workspace, Evaluate(map_points=map_points))
        return workspace, report(workspace, Report(rows=rows), task=task, study=study, suspects=suspects)


def small_run(rows=ROWS, classes=CLASSES):
    """Each recording with music has two chunks. Propagation predicts as in `rows`, and the probe the first class."""
    run = table("file part truth label confidence status", *rows)
    known = run["truth"].where(run["part"].isin(["train", "held_out"]), "")
    split = run["part"].map({"train": "train", "held_out": "test"}).fillna("unlabelled")
    music = np.flatnonzero(run["label"] != "")
    chunks = table("recording start_s end_s", *[(row, start, start + 5) for row in music for start in (0, 5)])
    scores = {
        "probe": peaked([classes[0] if label else "" for label in run["label"]], classes),
        "propagation": peaked(run["label"], classes),
    }
    truth = run[run["part"].isin(["held_out", "hidden"])]
    segments = run.loc[music, ["file", "label", "confidence", "status"]].assign(start_s=0.0, end_s=10.0)
    return Run(
        catalog={
            "recordings": run[["file"]].assign(
                source="radio",
                key=run["file"],
                group=run["file"],
                tonic_hz=np.nan,
                label=known,
                original_label=known,
                split=split,
            ),
            "annotations": with_columns(pd.DataFrame(), ANNOTATIONS),
            "corrections": with_columns(pd.DataFrame(), CORRECTIONS),
            "skipped": with_columns(pd.DataFrame(), SKIPPED),
        },
        labelling={
            "classes": classes,
            "recordings": run[["file", "label", "confidence", "status"]].assign(
                duration_s=10.0, tonic_hz=220.0, novel=0
            ),
            "chunks": chunks,
            "segments": segments,
            "pieces": segments.assign(piece=1, tonic_hz=220.0),
            "history": pd.DataFrame(),
            "scores": scores,
            "chunk_scores": {method: values[chunks["recording"].to_numpy(int)] for method, values in scores.items()},
            "out_of_fold": run.loc[run["status"] == "given", ["file", "label"]].assign(
                predicted=lambda own: own["label"]
            ),
            "vectors": scores["propagation"] * np.random.default_rng(0).uniform(0.8, 1, (len(run), len(classes))),
            "profiles": {},
            "estimate": {},
        },
        audit={
            "suspects": table("file label suggested score reason"),
            "copies": table("set file label split kind conflict leak"),
            "spellings": table("label other reason"),
            "small_classes": table("label recordings groups"),
            "estimate": {},
        },
        tables={
            "truth": truth[["file", "part"]].assign(label=truth["truth"], original_label=truth["truth"]),
            "skipped": with_columns(pd.DataFrame(), SKIPPED),
            "damaged": table("file reason"),
            "windows": table("file length_s start_s method predicted"),
            "lengths": table("length_s ssa averaging windows chosen"),
        },
    )
