"""PCID: solo recordings of 15 classical Persian instruments. Its files and checksums are read from the record."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from naghma.datasets.class_folders import read_folders
from naghma.datasets.dataset import Contents, Dataset, Request

RECORD = 16580241

INSTRUMENTS = (
    *("Daf", "Divan", "Dutar", "Gheychak", "Kamancheh", "Ney", "Ney Anban", "Oud"),
    *("Qanun", "Rubab", "Santur", "Setar", "Tanbour", "Tar", "Tonbak"),
)

# How the authors' code names the pieces that it cuts a recording into.
_PIECE = re.compile(r"(\.mp3_\d+|_chunk_\d+)$")


def read(request: Request) -> Contents:
    """Performers are not recorded, so a group is a recording with the pieces cut from it."""
    contents = read_folders(RECORD, request, _instrument)
    listing = contents.listing
    recording = listing.label + "/" + listing.file.map(lambda file: _PIECE.sub("", PurePosixPath(file).stem))
    return replace(contents, listing=listing.assign(group=listing.group.where(listing.group != "", recording)))


def _instrument(folders: list[str]) -> str:
    known = {_letters(name): name for name in INSTRUMENTS}
    return next((known[_letters(folder)] for folder in reversed(folders) if _letters(folder) in known), "")


def _letters(name: str) -> str:
    return re.sub("[^a-z]", "", name.lower())


DATASET = Dataset(
    title="Persian Classical Instrument Dataset",
    access="download",
    size="stated when fetched",
    licence="as the record states",
    citation="Ahmadi Katamjani, Mirroshandel and Aminian, TISMIR, doi:10.5334/tismir.271. doi:10.5281/zenodo.16580241",
    read=read,
)
