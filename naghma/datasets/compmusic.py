"""The CompMusic raga recognition datasets as pitch tracks: 30 Hindustani ragas of 10, and 40 Carnatic of 12."""

import json
from dataclasses import replace
from functools import partial

from naghma.catalog.cells import tidy
from naghma.datasets.dataset import Contents, Dataset, Request, listing_of, member, read_tonic
from naghma.datasets.download import RecordFile
from naghma.datasets.unpack import members
from naghma.errors import InputError

FILES = (
    RecordFile(7278506, "Indian Art Music Raga Recognition Dataset (features).zip", "5dfc26dd1c2652ab75a62faec7f45f08"),
)

_NAMES = "ragaId_to_ragaName_mapping.json"


def read(tradition: str, request: Request) -> Contents:
    """A group is an artist.

    Raga and artist come from a track's own folders, since the dataset's list spells some paths otherwise.
    """
    endings = [".pitch", ".tonic", ".tonicfine", _NAMES.lower()]
    files = members(FILES, request, endings=endings, matching=f"/{tradition}/")
    names = json.loads(member(files, _NAMES).read_bytes())
    rows = []
    for name, path in files.items():
        if name.endswith(".pitch"):
            raga, _, file = name.partition("/features/")[2].partition("/")
            if raga not in names:
                raise InputError(f"{name} is not in the folder of a known raga")
            stem = name.removesuffix(".pitch")
            rows.append(
                {
                    "file": f"{raga}/{file}",
                    "path": path,
                    "label": tidy(names[raga]),
                    "group": file.partition("/")[0],
                    "tonic_hz": read_tonic(files.get(f"{stem}.tonicFine")) or read_tonic(files.get(f"{stem}.tonic")),
                }
            )
    return Contents(listing_of(rows))


HINDUSTANI = Dataset(
    title="CompMusic raga recognition, Hindustani pitch tracks",
    access="download",
    size="3.6 GB",
    licence="CC BY 4.0",
    citation="Gulati, Serrà, Ganguli, Şentürk and Serra, ISMIR 2016. doi:10.5281/zenodo.7278506",
    read=partial(read, "Hindustani"),
)
CARNATIC = replace(
    HINDUSTANI, title="CompMusic raga recognition, Carnatic pitch tracks", read=partial(read, "Carnatic")
)
