"""Run studies through `dvc repro` on stand-in data, at a budget too small for their scores to mean anything.

    python -m tests.datasets.run_studies SCRATCH_FOLDER [STUDY...]

With no names it runs every study in params.yaml but the demos. Downloads go to a stand-in for Zenodo on this machine.
"""

import hashlib
import io
import json
import os
import re
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import soundfile
import yaml

from naghma.datasets import compmusic, fsd50k, irmas, otmm, saraga, tinysol
from naghma.settings.presets import PRESETS
from tests.datasets.packing import write_files
from tests.datasets.stand_ins import StandIns
from tests.datasets.zenodo import Zenodo

PROJECT = Path(__file__).parents[2]
RATE = 16000
BUDGET = {
    "features": {"pretrained": "none"},
    "train_encoder": {"pretrain_steps": 2, "epochs": 1, "epoch_steps": 2, "batch": 4},
    "propagate": {"round_steps": 2, "rounds": 1},
    "train_ssa": {"steps": 5},
    "evaluate": {"map_points": 0},
}


def seeded(*names):
    return np.random.default_rng(zlib.crc32(repr(names).encode()))


class Audible(StandIns):
    """Each instrument has overtones of its own, and each mode a scale."""

    def sound(self, label, take):
        return self._played(np.full(2 * RATE, seeded(label, take).uniform(200, 300)), seeded(label).random(8) ** 3)

    def melody(self, label, take):
        return self._played(self.pitch(label, take, 1 / RATE), [1, 0.5, 0.2])

    def pitch(self, label, take, hop_s):
        scale = [0, 7, *seeded(label).choice(12, 3, replace=False)]
        notes = 220 * 2 ** (seeded(label, take).choice(scale, 24) / 12)
        return np.repeat(notes, round(0.5 / hop_s))

    def spectrogram(self, label, take, piece):
        bins = np.resize(self.pitch(label, (take, piece), 0.032), 938) / 15.625
        levels = np.full((320, 938), -80, np.float32)
        levels[bins.round().astype(int), np.arange(938)] = 0
        return levels

    def _played(self, hz, overtones):
        phase = 2 * np.pi * np.cumsum(hz) / RATE
        samples = sum(level * np.sin(number * phase) for number, level in enumerate(overtones, 1))
        buffer = io.BytesIO()
        soundfile.write(buffer, 0.5 * samples / sum(overtones), RATE, format="WAV")
        return buffer.getvalue()


def copy_project(copy, records):
    """Copy what Git does not ignore, with the stand-ins' checksums pinned in place of the real ones."""
    tracked = subprocess.run(
        ["git", "ls-files", "-zco", "--exclude-standard"], cwd=PROJECT, capture_output=True, text=True, check=True
    ).stdout
    write_files(
        copy, {name: (PROJECT / name).read_bytes() for name in tracked.split("\0") if (PROJECT / name).is_file()}
    )
    for module in (compmusic, fsd50k, irmas, otmm, saraga, tinysol):
        path = copy / Path(module.__file__).relative_to(PROJECT)
        for file in module.FILES:
            md5 = hashlib.md5(records[file.record][file.key]).hexdigest()
            path.write_bytes(path.read_bytes().replace(file.md5.encode(), md5.encode()))
    subprocess.run(["git", "init", "-q"], cwd=copy, check=True)


def shrink(copy, names):
    """Set `run` and the budget in the copy's params.yaml, and return the studies that will run."""
    params = yaml.safe_load((copy / "params.yaml").read_bytes())
    params["run"] = names or [name for name in params["studies"] if not name.startswith("demo")]
    for name in params["run"]:
        study = params["studies"][name]
        for section, values in BUDGET.items():
            # What a preset turns off stays off.
            preset = PRESETS.get(study.get("preset"), {}).get(section, {})
            smaller = {key: value for key, value in values.items() if preset.get(key) != 0 or key == "round_steps"}
            study[section] = smaller | study.get(section, {})
    (copy / "params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))
    return {name: params["studies"][name] for name in params["run"]}


def faults(copy, name, study):
    """What a study's run lacks: its report, or our figure for a published one."""
    if not (copy / "reports" / name / "report.html").exists():
        return [f"{name} has no report"]
    measured = json.loads((copy / "data" / name / "evaluate" / "figures.json").read_bytes())
    # The stand-ins are too short for the longer windows.
    keys = {re.sub(r"\.\d+s$", ".1s", figure["metric"]) for figure in study.get("published", []) if "metric" in figure}
    return [f"{name} does not measure {key}" for key in sorted(keys - measured.keys())]


def main(scratch, names):
    copy, stand_ins = scratch / "project", Audible(takes=3)
    records = stand_ins.records()
    copy_project(copy, records)
    write_files(copy / "data" / "supplied", stand_ins.supplied())
    studies = shrink(copy, names)
    with Zenodo(scratch) as zenodo:
        zenodo.records = records
        environment = os.environ | zenodo.environment | {"NAGHMA_STORE": str(scratch / "store"), "HF_HUB_OFFLINE": "1"}
        environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        status = subprocess.run(
            [sys.executable, "-m", "dvc", "repro", "--keep-going"], cwd=copy, env=environment
        ).returncode
        zenodo.shutdown()
    failed = [fault for name, study in studies.items() for fault in faults(copy, name, study)]
    print(f"{len(studies)} studies, {len(failed)} faults.", *failed, sep="\n")
    print(f"{len(zenodo.downloads)} downloads of {len(set(zenodo.downloads))} files.")
    return bool(status or failed)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]) if sys.argv[1:] else __doc__)
