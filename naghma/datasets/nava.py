"""Nava: solos of five Persian instruments in seven dastgahs, which its owners give out on request."""

from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from naghma.catalog.scan import scan
from naghma.datasets.dataset import Contents, Dataset, Request, counted, listing_of, member
from naghma.errors import InputError

INSTRUMENTS = ("Tar", "Kamancheh", "Santur", "Setar", "Ney")
DASTGAHS = ("Shur", "Segah", "Mahur", "Homayoun", "Rast-Panjgah", "Nava", "Chahargah")

_LISTS = {"all_train.txt": "train", "dev.txt": "dev", "test.txt": "test"}
# The first two fields of a name are known. That the third is the artist is not confirmed.
_ARTIST = r"^\d\D\d\D(\d+)\D"
_HOW = (
    "Ask for Nava at https://navaalab.github.io (academic use only), "
    "and put its Data folder there with all_train.txt, dev.txt and test.txt"
)


def read(position: int, classes: tuple[str, ...], request: Request) -> Contents:
    """Recordings labelled by the digit at `position` in their names, in the parts that the three lists give."""
    folder = request.supplied_folder(_HOW)
    texts = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*.txt")}
    parts = {stem: part for name, part in _LISTS.items() for stem in _stems(member(texts, name))}
    found = scan(folder, pitch_tracks=False)
    if absent := sorted(parts.keys() - {PurePosixPath(file).stem for file in found}):
        raise InputError(f"{folder} lacks {len(absent)} of the recordings in its lists, such as {absent[0]}")
    digits = {str(digit): name for digit, name in enumerate(classes)}
    rows = []
    for file, path in found.items():
        name = PurePosixPath(file)
        if name.stem in parts:
            if (digit := name.stem[position : position + 1]) not in digits:
                raise InputError(f"character {position + 1} of {name.name} should be a digit below {len(classes)}")
            rows.append(
                {
                    "file": file,
                    "path": path,
                    "label": digits[digit],
                    "group": request.performer(name.name, _ARTIST),
                    "split": parts[name.stem],
                }
            )
    listing = listing_of(rows)
    notes = counted(len(found) - len(rows), "Recordings left out for being in none of the three lists")
    notes += counted((listing.group == "").sum(), "Recordings in whose names 'group_pattern' finds no artist")
    return Contents(listing, notes=notes)


def _stems(path: Path) -> list[str]:
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return [line.strip().removesuffix(".mp3") for line in lines if line.strip()]


BY_INSTRUMENT = Dataset(
    title="Nava, by instrument",
    access="supplied",
    size="about 40 hours",
    licence="academic use only",
    citation="Baba Ali, Gorgan Mohammadi and Faraji Dizaji, Advanced Signal Processing 3(2), 2019",
    read=partial(read, 0, INSTRUMENTS),
)
BY_DASTGAH = replace(BY_INSTRUMENT, title="Nava, by dastgah", read=partial(read, 2, DASTGAHS))
