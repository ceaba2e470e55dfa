"""Named recipes: each is the values in which it differs from the sections of `params.yaml`."""

from typing import Any

# Iscen et al., 2019, whose method and settings the propagation paper takes over.
_PUBLISHED_GRAPH = {
    "k": 50,
    "own_edges": 50,
    "gamma": 3.0,
    "alpha": 0.99,
    "iterations": 20,
    "tolerance": 1e-6,
    "balance": False,
    "probe_share": 0.0,
    "refits": 0,
    "views": ["learned"],
    "whiten": False,
}
_PUBLISHED_ROUNDS = _PUBLISHED_GRAPH | {
    "rounds": 40,
    "round_steps": 0,
    "trusted": 1.0,
    "context": 0.0,
    "persistence": 0.0,
}
_PUBLISHED_TRAINING = {
    "pretrain_steps": 0,
    "most_steps": 0,
    "batch": 32,
    "learning_rate": 0.001,
    "anneal": False,
    "sample_s": 0,
}
# The propagation paper gives each method at most 50 epochs, and the raga network 10 of them before it propagates.
_PROPAGATION_TRAINING = _PUBLISHED_TRAINING | {
    "loss": "cross_entropy",
    "plain_batches": True,
    "epochs": 10,
    "baseline_epochs": 50,
    "patience": 50,
}
_PUBLISHED_MEL = {"sample_rate": 22_050, "hop": 512, "mels": 64, "pretrained": "none", "shortest_s": 1.0}
_MODE_LENGTHS = {"lengths_s": [30, 60, 120, 240]}

PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "timbre": {},
    "melody": {
        "features": {"kind": "pitch", "chunk_s": 30},
        "propagate": {"shrinkage": 1.0},
        "train_ssa": _MODE_LENGTHS,
    },
    "published_graph": {
        "propagate": {key: value for key, value in _PUBLISHED_GRAPH.items() if key not in ("views", "whiten")}
    },
    "indian_instruments": {
        "features": _PUBLISHED_MEL | {"fft": 1024, "chunk_s": 5, "speech": "off"},
        "train_encoder": _PROPAGATION_TRAINING
        | {
            "network": "resnet18",
            "augment": {"semitones": 2.0, "shift": 0.1, "stretch": 0.0, "gain_db": 3.0, "noise": 0.5},
        },
        "propagate": _PUBLISHED_ROUNDS,
        "train_ssa": {"view_share": 0.0},
    },
    "indian_ragas": {
        "catalog": {"commonest_classes": 41},
        "features": {"kind": "chroma", "chunk_s": 30, "speech_class": "Others"},
        "train_encoder": _PROPAGATION_TRAINING
        | {
            "network": "cnn_lstm",
            # A chromagram that is rolled to its tonic must keep its pitch.
            "augment": {"semitones": 0.0, "shift": 0.1, "stretch": 0.1, "gain_db": 0.0, "noise": 0.0},
        },
        "propagate": _PUBLISHED_ROUNDS,
        "train_ssa": _MODE_LENGTHS | {"view_share": 0.0},
    },
    "persian": {
        "features": _PUBLISHED_MEL | {"kind": "mel", "fft": 2048, "speech": "off"},
        "train_encoder": _PUBLISHED_TRAINING
        | {
            "network": "persian",
            "fine_tune": True,
            "epochs": 100,
            "patience": 10,
            "folds": 5,
            "validation": 0.2,
            "stacking": 0.15,
            "temperature": 0.1,
            "augment": {"semitones": 2.0, "shift": 0.2, "stretch": 0.0, "gain_db": 3.0, "noise": 0.5},
        },
        # The paper has no graph. The tables' labels still come from one, over the trained encoder.
        "propagate": {"views": ["learned"], "whiten": False, "context": 0.0, "rounds": 0, "refits": 0},
        "train_ssa": {"view_share": 0.0},
    },
}

DEFAULT_PRESETS = {"instrument": "timbre", "ensemble": "timbre", "mode": "melody"}
