"""Saraga: concert recordings with their ragas and tonics, 108 Hindustani and 249 Carnatic."""

import json
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from naghma.catalog.cells import tidy
from naghma.datasets.dataset import Contents, Dataset, Request, counted, listing_of, read_tonic
from naghma.datasets.download import RecordFile
from naghma.datasets.unpack import members

FILES = (
    RecordFile(4301737, "saraga1.5_hindustani.zip", "ea9ed2885ea37a1b10e42f60cf299702"),
    RecordFile(4301737, "saraga1.5_carnatic.zip", "e4fcd380b4f6d025964cd16aee00273d"),
)


def read(tradition: str, request: Request) -> Contents:
    """The mixes, without their stems. A group is an album's artist."""
    archives = [file for file in FILES if tradition in file.key]
    files = members(archives, request, endings=[".mp3", ".json", ".ctonic.txt"], matching=r"^(?!.*\.multitrack-)")
    # <album> by <artist>/<title>/ holds one track, whose files are named in more than one way.
    tracks: dict[PurePosixPath, dict[str, Path]] = defaultdict(dict)
    for name, path in files.items():
        tracks[PurePosixPath(name).parent][path.suffix] = path
    rows = []
    for folder, track in tracks.items():
        if ".mp3" in track:
            about = json.loads(track[".json"].read_bytes()) if ".json" in track else {}
            ragas = about.get("raags") or about.get("raaga") or []
            names = {tidy(raga.get("common_name") or raga["name"]) for raga in ragas}
            rows.append(
                {
                    "file": f"{folder.parent.name}/{folder.name}.mp3",
                    "path": track[".mp3"],
                    "label": names.pop() if len(names) == 1 else "",
                    "group": folder.parent.name.rpartition(" by ")[2],
                    "tonic_hz": read_tonic(track.get(".txt")),
                }
            )
    listing = listing_of(rows)
    return Contents(listing, notes=counted((listing.label == "").sum(), "Tracks of no raga or several, so unlabelled"))


HINDUSTANI = Dataset(
    title="Saraga 1.5, Hindustani",
    access="download",
    size="4.1 GB",
    licence="CC BY-NC-SA 4.0",
    citation="Srinivasamurthy, Gulati, Caro Repetto and Serra, Empirical Musicology Review 2021. "
    "doi:10.5281/zenodo.4301737",
    read=partial(read, "hindustani"),
)
CARNATIC = replace(HINDUSTANI, title="Saraga 1.5, Carnatic", size="14.4 GB", read=partial(read, "carnatic"))
