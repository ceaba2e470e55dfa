"""The CPU time of the audit and of the review page on an archive of 100,000 recordings.

    python -m benchmarks.review OUT

The finished run in OUT is repeated, with noise on its embeddings, until it is that large, and nine recordings in ten
are given its labels. The search for re-encoded copies is off, since every recording would be one.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from naghma.catalog.records import Catalog
from naghma.classify.whitening import unit
from naghma.labelling.result import Labelling
from naghma.review.session import Session
from naghma.settings.audit import Audit
from naghma.steps.audit import audit
from naghma.steps.workspace import Workspace

RECORDINGS = 100_000
DECISIONS = 20


def enlarge(source: Workspace, target: Workspace) -> None:
    catalog, labelling = Catalog.load(source.data / "catalog"), Labelling.load(source.data / "propagate")
    rng, numbers = np.random.default_rng(0), np.arange(RECORDINGS)
    rows, files = numbers % len(labelling.recordings), [f"{number:06}.wav" for number in numbers]
    heard = labelling.recordings.iloc[rows].reset_index(drop=True)
    known = heard[["file"]].merge(catalog.recordings, how="left")
    known = known.assign(file=files, key=files, group=files, label=heard["label"].where(numbers % 10 > 0, ""))
    replace(catalog, recordings=known, corrections=catalog.corrections[:0]).save(target.data / "catalog")
    scores = {"propagation": labelling.scores["propagation"][rows]}
    (target.data / "propagate").mkdir()
    replace(
        labelling,
        recordings=heard.assign(file=files),
        chunks=pd.DataFrame({"recording": numbers, "start_s": 0.0, "end_s": 1.0}),
        scores=scores,
        chunk_scores=scores,
        views={
            name: unit(view[rows] + 0.03 * rng.standard_normal((RECORDINGS, view.shape[1]), np.float32))
            for name, view in labelling.views.items()
        },
    ).save(target.data / "propagate")


def main() -> None:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        workspace = Workspace("large", folder, folder, folder, folder / "corrections.csv")
        enlarge(Workspace.find(Path(sys.argv[1])), workspace)
        times = [time.process_time()]
        audit(workspace, Audit(copies=False), seed=0, features=folder)
        times.append(time.process_time())
        session = Session(workspace, who="benchmark")
        view = session.view("suspect")
        times.append(time.process_time())
        for _ in range(DECISIONS):
            item = view["item"]
            view = session.decide("suspect", view["position"], seen=item["label"], label=item["guess"], note="")
        auditing, opening, deciding = np.diff([*times, time.process_time()])
    print(f"audit {auditing:.0f} s, opening the page {opening:.1f} s, a decision {deciding / DECISIONS:.2f} s")


if __name__ == "__main__":
    main()
