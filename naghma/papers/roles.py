"""Which labelled recordings are held out of each network's training."""

import numpy as np

from naghma.catalog.splits import group_folds, held_out_groups
from naghma.corpus.labels import Labels
from naghma.corpus.passages import Corpus
from naghma.settings.sections import Settings

TRAINING, STACKING = -1, -2


def roles(corpus: Corpus, given: Labels, settings: Settings) -> np.ndarray:
    """(recordings,) the fold whose network a recording validates, `STACKING` if it is kept for SSA, or `TRAINING`."""
    own = settings.train_encoder
    has_music = np.isin(np.arange(len(given.groups)), corpus.pieces["recording"])
    labels, groups = np.where(has_music, given.recordings, -1), given.groups

    def held_out(among: np.ndarray, share: float) -> np.ndarray:
        pairs = zip(map(str, groups[among]), map(str, labels[among]), strict=True)
        chosen = held_out_groups(pairs, share, seed=settings.seed) if share else ()
        return np.isin(groups, [int(group) for group in chosen])

    role = np.where(held_out(labels >= 0, own.stacking), STACKING, TRAINING)
    free = (labels >= 0) & (role == TRAINING)
    if own.folds == 1:
        return np.where(held_out(free, own.validation), 0, role)
    # A class's only group stays in every network's training.
    spare = np.unique(np.stack([labels, groups])[:, free], axis=1)
    alone = np.isin(groups, spare[1, np.bincount(spare[0])[spare[0]] == 1])
    folds = group_folds(np.where(free & ~alone, labels, -1), groups, own.folds, np.random.default_rng(settings.seed))
    return np.where(folds >= 0, folds, role)
