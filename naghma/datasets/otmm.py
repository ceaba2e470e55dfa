"""The Ottoman-Turkish makam recognition dataset: pitch tracks of 20 makams, 50 of each, with their tonics."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from naghma.datasets.dataset import Contents, Dataset, Request, listing_of, member
from naghma.datasets.download import RecordFile
from naghma.datasets.unpack import members
from naghma.progress import track
from naghma.store import made_once, store_folder, value_key

FILES = (
    RecordFile(4883680, "MTG/otmm_makam_recognition_dataset-dlfm2016-fix1.zip", "83724c889d36f684cff3f15f20ce0d34"),
)

_HOP_S = 128 / 44100
# 86 frames a second are still more than are used, and a quarter of the text to keep and parse.
_STRIDE = 4


def read(request: Request) -> Contents:
    """A group is the first artist credited."""
    files = members(FILES, request, endings=[".pitch", ".json"])
    by_name = {path.name: path for path in files.values()}
    rows, tracks = [], {}
    for entry in json.loads(member(files, "annotations.json").read_bytes()):
        mbid = entry["mbid"].rpartition("/")[2]
        tracks[f"{mbid}.pitch"] = by_name.get(f"{mbid}.pitch") or member(files, f"{mbid}.pitch")
        about = json.loads(by_name[f"{mbid}.json"].read_bytes()) if f"{mbid}.json" in by_name else {}
        artists = about.get("artist_credits") or about.get("artists") or [{}]
        rows.append(
            {
                "file": f"{mbid}.pitch",
                "label": entry["makam"],
                "group": artists[0].get("name"),
                "tonic_hz": entry["tonic"],
            }
        )
    folder = made_once(store_folder("datasets") / value_key(FILES[0].md5, _STRIDE), partial(_write_timed, tracks))
    return Contents(listing_of({**row, "path": folder / row["file"]} for row in rows))


def _write_timed(tracks: Mapping[str, Path], folder: Path) -> None:
    """The dataset keeps one frequency a line; a `.pitch` file has the time before each."""
    for name, path in track(tracks.items(), "Converting pitch tracks"):
        kept = path.read_text().split()[::_STRIDE]
        (folder / name).write_text("".join(f"{row * _STRIDE * _HOP_S:.4f}\t{hz}\n" for row, hz in enumerate(kept)))


DATASET = Dataset(
    title="OTMM makam recognition",
    access="download",
    size="stated when fetched",
    licence="CC BY-NC-SA 4.0",
    citation="Karakurt, Şentürk and Serra, MORTY, DLfM 2016. doi:10.5281/zenodo.4883680",
    read=read,
)
