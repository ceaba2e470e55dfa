"""Look for wrong labels, copies and doubtful class names. Nothing is changed."""

from functools import partial
from pathlib import Path

import numpy as np

from naghma.auditing import copies
from naghma.auditing.checks import check_labels
from naghma.auditing.result import Audit
from naghma.catalog.records import Catalog
from naghma.features.stored import Features
from naghma.labelling.result import Labelling
from naghma.settings.audit import Audit as AuditSettings
from naghma.steps.workspace import Workspace
from naghma.store import atomic_folder


def audit(workspace: Workspace, settings: AuditSettings, *, seed: int, features: Path) -> Audit:
    """Write `data/audit`, from the catalogue, the propagated labels and the recordings' `features`."""
    catalog, labelling = Catalog.load(workspace.data / "catalog"), Labelling.load(workspace.data / "propagate")
    recordings = labelling.recordings[["file"]].merge(catalog.recordings, on="file", how="left")
    keys = recordings.loc[labelling.vectors.any(axis=1), "key"].unique().tolist()
    pairs = copies.re_encoded(keys, partial(Features.load, features)) if settings.copies else []
    sets = dict(zip(recordings["file"], copies.copy_sets(recordings["key"], pairs), strict=True))
    vectors = _chunk_vectors(workspace) if len(catalog.spans) else None
    rng = np.random.default_rng(seed)
    found = check_labels(catalog, labelling, sets, vectors, references=settings.references, rng=rng)
    with atomic_folder(workspace.data / "audit") as folder:
        found.save(folder)
    return found


def _chunk_vectors(workspace: Workspace) -> np.ndarray:
    # Imported only for timed labels, since it loads PyTorch.
    from naghma.steps.training import load_labeller

    return load_labeller(workspace).vectors.chunks
