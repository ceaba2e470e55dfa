"""PIM-v1: 501 Hindustani performances, published as spectrograms of 30 s and not as audio."""

import re
from collections import Counter, defaultdict
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from naghma.catalog.cells import tidy
from naghma.datasets.class_folders import record_members
from naghma.datasets.dataset import Contents, Dataset, Request, counted, listing_of
from naghma.datasets.download import require_room
from naghma.datasets.performers import performer_groups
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
# Where the singer's columns are blank, the remarks read like "CLASSICAL VOCAL BY PT. A B, CUT- 02".
_SINGER_COLUMNS, _SINGER_IN_REMARKS = ["Singer", "Artist Hindustani Music"], r"\bBY (.+?)(?=[,(]|\bCUT\b|\bPART\b|$)"
# The range from a frame's weakest bin to its strongest. As a natural or a common logarithm it is smaller.
_LEAST_RANGE_DB, _GREATEST_RANGE_DB = 30, 300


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
    shapes = {path: _shape(path) for file in listing.file for _, path in pieces[file]}
    counts = Counter[tuple[int, ...]](shape for shape in shapes.values() if len(shape) == 2)
    if shapes and not counts:
        raise InputError(f"{next(iter(shapes))} is not a spectrogram of bins by frames, and nor is any other")
    usual = max(counts, key=counts.__getitem__, default=())
    usable = {file: [path for _, path in sorted(pieces[file]) if shapes[path] == usual] for file in listing.file}
    notes += counted(len(shapes) - counts[usual], "Spectrograms left out, being unreadable or not of the usual shape")
    listing = listing[[bool(usable[file]) for file in listing.file]]
    paths = [str(_joined(usable[file])) for file in track(listing.file, "Joining PIM")]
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
    rows = table.to_dict("records")
    credits = [
        [*(row.get(column, "") for column in _SINGER_COLUMNS), *re.findall(_SINGER_IN_REMARKS, row.get("Remarks", ""))]
        for row in rows
    ]
    return {
        f"{row['Audio_file']}.npy": {
            "label": row["Raga Name"],
            "tonic_hz": _TONICS_HZ.get(row["Tonic"]),
            "group": group,
        }
        for row, group in zip(rows, performer_groups(credits), strict=True)
    }


def _shape(piece: Path) -> tuple[int, ...]:
    """Empty if the file is not an array of numbers."""
    try:
        array = np.load(piece, mmap_mode="r")
    except (ValueError, EOFError):
        return ()
    return array.squeeze().shape if array.dtype.kind in "fiu" else ()


def _joined(pieces: list[Path]) -> Path:
    key = value_key([(str(piece), file_signature(piece)) for piece in pieces])
    path = store_folder("datasets", "pim") / f"{key}.npy"
    if not path.exists():
        whole = np.concatenate([np.load(piece).squeeze() for piece in pieces], axis=1, dtype=np.float32)
        # The logarithm of silence.
        finite = np.isfinite(whole)
        whole[~finite] = whole[finite].min(initial=0)
        _check_decibels(whole, pieces[0])
        # Half precision is finer than a tenth of a decibel, and halves what DVC has to keep.
        whole = whole.astype(np.float16)
        require_room(whole.nbytes)
        with atomic_file(path) as partial:
            np.save(partial, whole)
    return path


def _check_decibels(spectrogram: np.ndarray, piece: Path) -> None:
    """The authors say only "log-magnitude". On another scale, every chromagram would be wrong without a sign."""
    widest, lowest, highest = np.ptp(spectrogram, axis=0).max(), spectrogram.min(), spectrogram.max()
    is_linear = lowest >= 0 and np.median(spectrogram) < highest / 100
    if widest > 0 and (is_linear or not _LEAST_RANGE_DB <= widest <= _GREATEST_RANGE_DB):
        raise InputError(
            f"{piece} and the rest of its performance run from {lowest:.3g} to {highest:.3g}, which is not a range of "
            "decibels; convert the spectrograms to 20 log10(magnitude)"
        )


DATASET = Dataset(
    title="PIM-v1 (Prasar Bharati Indian Music)",
    access="download",
    size="stated when fetched",
    licence="as the record states",
    citation="Singh and Arora, arXiv 2406.02443, 2024. doi:10.5281/zenodo.15461509",
    read=read,
)
