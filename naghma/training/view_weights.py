"""How much the networks' views count in an archive's graph, judged by how well they predict its given labels.

They are usually the best, but they listen to resonances, which mislead where microphones and bandwidth vary widely.
"""

import numpy as np
from scipy.special import expit

from naghma.classify.probe import probe
from naghma.classify.scores import lead
from naghma.models.space import Views, side_by_side
from naghma.training.corpus import Corpus
from naghma.training.folds import in_several_groups, out_of_fold
from naghma.training.timbre_graph import Nodes

_NETWORKS = ("primer", "self_supervised")
# As the other views' lead in accuracy goes from the first to the second, the networks' weight does likewise.
_LEAD, _WEIGHT = (-0.05, 0.05), (1.0, 0.3)
_FEWEST_ANSWERS = 20
_SHARPNESS = 4


def weighed(views: Views, corpus: Corpus, nodes: Nodes, rows: np.ndarray) -> Views:
    """Whitened `views` of every chunk, the networks' scaled down if they do badly. `nodes` are the chunks at `rows`."""
    used: Views = {name: view[rows] for name, view in views.items() if name in nodes.settings.views}
    networks = {name: used.pop(name) for name in _NETWORKS if name in used}
    given, groups = corpus.recordings[["label", "group"]].to_numpy().T
    asked = in_several_groups(given, groups) & np.isin(np.arange(len(given)), nodes.recordings[nodes.labels >= 0])
    if not networks or not used or asked.sum() < _FEWEST_ANSWERS:
        return views

    def accuracy(own: Views) -> float:
        """Near misses count in part, which steadies it where the labels are few."""
        vectors, classes = side_by_side(own), len(corpus.classes)

        def without(hidden: np.ndarray) -> np.ndarray:
            labels = np.where(hidden[nodes.recordings], -1, nodes.labels)
            return nodes.by_recording(probe(vectors, labels, nodes.owners, classes))

        scores = out_of_fold(without, np.where(asked, given, -1), groups, classes, np.random.default_rng(0))[asked]
        leads = lead(scores, given[asked])
        return float(expit(_SHARPNESS * leads / (np.abs(leads).mean() + 1e-9)).mean())

    weight = float(np.interp(accuracy(used) - accuracy(networks), _LEAD, _WEIGHT))
    return views | {name: views[name] * weight for name in networks if weight < 1}
