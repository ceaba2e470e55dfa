"""Compute each recording's features, or find them in the feature cache."""

import logging
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from naghma import store
from naghma.catalog.records import SKIPPED, load_table, save_tables, with_columns
from naghma.features.cache import cache_folder, fill_cache, fill_caches
from naghma.features.stored import Features, arrays_path, frames_path, stored_damage
from naghma.settings.sections import Settings
from naghma.steps.workspace import Workspace

logger = logging.getLogger(__name__)

_IN_STORE = "in-store"


def features(workspace: Workspace, settings: Settings, *, link: bool) -> None:
    """Write `data/features`, with the tables `skipped` and `damaged`. `link` adds the features, for DVC to keep."""
    features_together({workspace: settings}, link=link)


def features_together(runs: Mapping[Workspace, Settings], *, link: bool) -> None:
    """`features` for each of several tasks. A recording that they all have is decoded once."""
    paths = [_paths(workspace) for workspace in runs]
    shared = {key: path for key, path in paths[0].items() if all(key in own for own in paths)}
    failures = fill_caches(shared, [settings.features for settings in runs.values()])
    for (workspace, settings), own, failed in zip(runs.items(), paths, failures, strict=True):
        reasons = failed | usable_features({key: path for key, path in own.items() if key not in failed}, settings)
        _write(workspace, settings, reasons, link=link)


def _paths(workspace: Workspace) -> dict[str, Path]:
    contents = load_table(workspace.data / "contents", "contents")
    return {key: workspace.data / "fetch" / path for key, path in contents[["key", "path"]].itertuples(index=False)}


def _write(workspace: Workspace, settings: Settings, reasons: dict[str, str], *, link: bool) -> None:
    contents, source = load_table(workspace.data / "contents", "contents"), cache_folder(settings.features)
    skipped = contents.assign(reason=contents["key"].map(reasons)).dropna(subset="reason")
    damaged = damaged_files(
        {file: key for file, key in contents[["file", "key"]].to_numpy() if key not in reasons}, source
    )
    with store.atomic_folder(workspace.data / "features") as folder:
        save_tables(folder, {"skipped": with_columns(skipped, SKIPPED), "damaged": damaged})
        if not link:
            (folder / _IN_STORE).touch()
        for key in set(contents["key"]) - reasons.keys() if link else ():
            for place in (arrays_path, frames_path):
                store.link(place(source, key), place(folder, key))


def usable_features(paths: dict[str, Path], settings: Settings) -> dict[str, str]:
    """See that the store has the features of `paths`, by content key. Returns why each unusable one is skipped."""
    reasons = fill_cache(paths, settings.features)
    folder, shortest_s = cache_folder(settings.features), settings.features.shortest_s
    for key in paths.keys() - reasons.keys() if shortest_s else ():
        if Features.load(folder, key).duration_s < shortest_s:
            reasons[key] = f"it is shorter than {shortest_s:g} s, which this recipe drops (features.shortest_s)"
    return reasons


def damaged_files(keys: Mapping[str, str], folder: Path) -> pd.DataFrame:
    """The `file` and `reason` of each recording that was decoded only in part, which are also logged.

    `keys` has the content keys by name, and `folder` their features.
    """
    damage = {file: reason for file, key in keys.items() if (reason := stored_damage(folder, key))}
    for file, reason in damage.items():
        logger.warning("%s is damaged: %s", file, reason)
    return with_columns(pd.DataFrame(damage.items(), columns=list(SKIPPED)), SKIPPED)


def features_folder(workspace: Workspace, settings: Settings) -> Path:
    """Where the features of a run are."""
    folder = workspace.data / "features"
    return cache_folder(settings.features) if (folder / _IN_STORE).exists() else folder


def skipped_files(workspace: Workspace) -> pd.DataFrame:
    return load_table(workspace.data / "features", "skipped")
