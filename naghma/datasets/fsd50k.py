"""FSD50K: Freesound clips of 200 classes. Only the clips of the classes asked for are unpacked."""

import json
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path

import pandas as pd

from naghma.datasets.dataset import Contents, Dataset, Request, counted, listing_of, member
from naghma.datasets.download import RecordFile, obtain, require_room
from naghma.datasets.selection import choose, refuse_unknown_class
from naghma.datasets.split_zip import read_directory, read_member
from naghma.datasets.unpack import members
from naghma.errors import InputError, SettingsError
from naghma.progress import track
from naghma.store import atomic_file, store_folder

FILES = (
    RecordFile(4060432, "FSD50K.ground_truth.zip", "ca27382c195e37d2269c4c866dd73485"),
    RecordFile(4060432, "FSD50K.metadata.zip", "b9ea0c829a411c1d42adb9da539ed237"),
    RecordFile(4060432, "FSD50K.dev_audio.z01", "faa7cf4cc076fc34a44a479a5ed862a3"),
    RecordFile(4060432, "FSD50K.dev_audio.z02", "8f9b66153e68571164fb1315d00bc7bc"),
    RecordFile(4060432, "FSD50K.dev_audio.z03", "1196ef47d267a993d30fa98af54b7159"),
    RecordFile(4060432, "FSD50K.dev_audio.z04", "d088ac4e11ba53daf9f7574c11cccac9"),
    RecordFile(4060432, "FSD50K.dev_audio.z05", "81356521aa159accd3c35de22da28c7f"),
    RecordFile(4060432, "FSD50K.dev_audio.zip", "c480d119b8f7a7e32fdb58f3ea4d6c5a"),
    RecordFile(4060432, "FSD50K.eval_audio.z01", "3090670eaeecc013ca1ff84fe4442aeb"),
    RecordFile(4060432, "FSD50K.eval_audio.zip", "6fa47636c3a3ad5c7dfeba99f2637982"),
)

_SETS = ("dev", "eval")
_PARTS = {"train": "train", "val": "dev"}


def read(request: Request) -> Contents:
    """Clips that have exactly one of the classes asked for. A group is an uploader."""
    wanted = set(request.source.classes)
    if not wanted:
        raise SettingsError("its clips have several labels each, so 'classes' must say which are wanted")
    files = members(FILES[:2], request, endings=[".csv", "clips_info_fsd50k.json"])
    clips = _clips(files)
    for name in sorted(wanted):
        refuse_unknown_class(name, set().union(*clips.labels))
    matches = clips.labels.map(lambda labels: labels & wanted)
    counts = matches.map(len)
    listing = listing_of(clips[counts == 1].assign(label=matches[counts == 1].map(min)).to_dict("records"))
    listing = choose(Contents(listing), request.source).listing
    paths: dict[str, Path] = {}
    for name in _SETS:
        parts = [file for file in FILES if file.key.startswith(f"FSD50K.{name}_audio.")]
        paths |= _extracted([file for file in listing.file if file.startswith(f"{name}/")], parts, request)
    notes = counted((counts > 1).sum(), "Clips left out for having more than one of the classes")
    return Contents(listing.assign(path=listing.file.map(lambda file: str(paths[file]))), notes=notes)


def _clips(files: Mapping[str, Path]) -> pd.DataFrame:
    """Every clip's `file`, `group`, `split` and set of `labels`."""
    vocabulary = set(pd.read_csv(member(files, "vocabulary.csv"), header=None)[1])
    rows = []
    for name in _SETS:
        about = json.loads(member(files, f"{name}_clips_info_FSD50K.json").read_bytes())
        # Sitar, flute and violin are not among the 200 classes, but the wider collection has them.
        collection = pd.read_csv(member(files, f"collection_{name}.csv"), dtype=str, keep_default_na=False)
        further = dict(zip(collection.fname, collection.labels, strict=True))
        for clip in pd.read_csv(member(files, f"{name}.csv"), dtype=str).to_dict("records"):
            labels = set(clip["labels"].split(",")) | (set(further.get(clip["fname"], "").split(",")) - vocabulary)
            rows.append(
                {
                    "file": f"{name}/{int(clip['fname'])}.wav",
                    "group": about[clip["fname"]]["uploader"],
                    "split": _PARTS[clip["split"]] if name == "dev" else "test",
                    "labels": labels - {""},
                }
            )
    return pd.DataFrame(rows)


def _extracted(clips: Collection[str], parts: Sequence[RecordFile], request: Request) -> dict[str, Path]:
    """Where each of `clips` is, after fetching those `parts` that hold any that is not yet in the store."""
    paths = {clip: store_folder("datasets") / parts[-1].md5 / clip for clip in clips}
    missing = [path for path in paths.values() if not path.exists()]
    if not missing:
        return paths
    at_hand: dict[RecordFile, Path] = {}

    @cache
    def part(number: int) -> Path:
        return at_hand.get(parts[number]) or obtain([parts[number]], request, unpacked_share=0)[parts[number]]

    entries = {Path(name).name: entry for name, entry in read_directory(part, len(parts) - 1).items()}
    if absent := [path.name for path in missing if path.name not in entries]:
        raise InputError(f"{parts[-1].key} lacks {len(absent)} of the clips in its table, such as {absent[0]}")
    needed = sorted({number for path in missing for number in entries[path.name].parts} - {len(parts) - 1})
    at_hand |= obtain([parts[number] for number in needed], request, unpacked_share=0)
    require_room(sum(entries[path.name].size for path in missing))
    for path in track(missing, "Unpacking FSD50K"):
        with atomic_file(path) as partial:
            partial.write_bytes(read_member(part, entries[path.name]))
    return paths


DATASET = Dataset(
    title="FSD50K 1.0",
    access="download",
    size="up to 24.7 GB",
    licence="CC BY 4.0; each clip has its own, some non-commercial",
    citation="Fonseca, Favory, Pons, Font and Serra, IEEE/ACM TASLP 30, 2022. doi:10.5281/zenodo.4060432",
    read=read,
)
