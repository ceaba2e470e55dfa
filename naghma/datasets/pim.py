"""PIM-v1: 501 Hindustani performances, published as spectrograms of 30 s and not as audio."""

import re
from collections import defaultdict
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from naghma.catalog.cells import tidy
from naghma.datasets.class_folders import record_members
from naghma.datasets.dataset import Contents, Dataset, Request, counted, listing_of
from naghma.datasets.download import require_room
from naghma.datasets.selection import choose
from naghma.errors import InputError
from naghma.progress import track
from naghma.store import atomic_file, file_signature, store_folder, value_key

RECORD = 15461509

# The table gives a tonic as a note without its octave. Ours is the one from C3.
_TONICS_HZ = {
    note: 440 * 2 ** ((step - 21) / 12)
    for step, note in enumerate(["C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B"])
}
# Matching the whole number keeps the pieces of Bhairavi-10 out of Bhairavi-1.
_PIECE = re.compile(r"(?P<recording>.+?-\d+)_\D*(?P<place>\d+)\D*")
_COLUMNS = ["Audio_file", "Raga Name", "Tonic"]


def read(request: Request) -> Contents:
    """One (bins, frames) array a performance: its pieces joined in order. A group is a singer."""
    files = record_members(RECORD, request, [".npy", "metadata.csv"])
    tables = [files.pop(name) for name in list(files) if name.lower().endswith(".csv")]
    pieces = defaultdict(list)
    for name, path in files.items():
        found = _PIECE.fullmatch(PurePosixPath(name).stem)
        if not found:
            raise InputError(f"{name} is not named <raga>-<number>_<piece>.npy, as its spectrograms are expected to be")
        pieces[f"{found['recording']}.npy"].append((int(found["place"]), path))
    table = request.paths.get("labels") or next(iter(tables), None)
    described = _described(table) if table else {}
    listing = listing_of({"file": file, **(described.get(file) or _named(file))} for file in pieces)
    notes = counted(
        len(pieces.keys() - described.keys()),
        "Recordings with no tonic or singer (set 'labels' to Metadata.csv of github.com/ParampreetSingh97/PIM_v1_XAI)",
    )
    listing = choose(Contents(listing), request.source).listing
    paths = [str(_joined([path for _, path in sorted(pieces[file])])) for file in track(listing.file, "Joining PIM")]
    return Contents(listing.assign(path=paths), notes=notes)


def _named(file: str) -> dict[str, object]:
    """What a recording's name says. One whose raga was not known is called `nan-1`."""
    raga = file.rpartition("-")[0]
    return {"label": "" if raga == "nan" else raga}


def _described(path: Path) -> dict[str, dict[str, object]]:
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False, encoding_errors="replace").map(tidy)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as PIM's Metadata.csv ({error})") from error
    if absent := [column for column in _COLUMNS if column not in table]:
        raise InputError(f"{path} is not PIM's Metadata.csv: it has no column '{absent[0]}'")
    return {
        f"{row['Audio_file']}.npy": {
            "label": row["Raga Name"],
            "tonic_hz": _TONICS_HZ.get(row["Tonic"]),
            "group": row.get("Singer"),
        }
        for row in table.to_dict("records")
    }


def _joined(pieces: list[Path]) -> Path:
    key = value_key([(str(piece), file_signature(piece)) for piece in pieces])
    path = store_folder("datasets", "pim") / f"{key}.npy"
    if not path.exists():
        try:
            # Half precision is finer than a tenth of a decibel, and halves what DVC has to keep.
            whole = np.concatenate([np.load(piece).squeeze() for piece in pieces], axis=1, dtype=np.float16)
        except (ValueError, TypeError, EOFError) as error:
            raise InputError(f"{pieces[0]} and its fellows are not spectrograms of one shape ({error})") from error
        require_room(whole.nbytes)
        with atomic_file(path) as partial:
            np.save(partial, whole)
    return path


DATASET = Dataset(
    title="PIM-v1 (Prasar Bharati Indian Music)",
    access="download",
    size="stated when fetched",
    licence="as the record states",
    citation="Singh and Arora, arXiv 2406.02443, 2024. doi:10.5281/zenodo.15461509",
    read=read,
)
