"""A cue sheet for each recording, by which players and splitters take its pieces as tracks."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from naghma.catalog.cells import tidy
from naghma.catalog.names import short_name
from naghma.reporting.exports.files import Files, has_plain_path
from naghma.reporting.pieces import piece_tasks

# The format's limits.
_FRAME_RATE, _MOST_TRACKS, _LONGEST_TEXT = 75, 99, 80
_FILE_TYPES = {".mp3": "MP3", ".aif": "AIFF", ".aiff": "AIFF"}


def cue(pieces: pd.DataFrame, paths: dict[str, Path]) -> Files:
    """A track a piece. What lies between two pieces, such as an announcement, is the gap before the second."""
    tasks = piece_tasks(pieces)
    by_file: dict[str, list[dict[Any, Any]]] = {}
    for piece in pieces.sort_values("start_s", kind="stable").to_dict("records"):
        by_file.setdefault(piece["file"], []).append(piece)
    for file, own in by_file.items():
        name, audio = short_name(file), str(paths[file])
        # The format cannot escape a character, so such a recording is reached by a link beside its sheet.
        if '"' in audio or not has_plain_path(file, paths[file]):
            audio = _text(Path(name).name, 255)
            yield Path(name).with_name(audio).as_posix(), paths[file].resolve()
        header = [
            f'REM COMMENT "naghma {version("naghma")}"',
            f'TITLE "{_text(Path(file).stem)}"',
            f'FILE "{audio}" {_FILE_TYPES.get(Path(file).suffix.lower(), "WAVE")}',
        ]
        for sheet, first in enumerate(range(0, len(own), _MOST_TRACKS), 1):
            text = "\r\n".join([*header, *_tracks(own[first : first + _MOST_TRACKS], tasks), ""])
            # Without a byte-order mark, players take the text for the machine's legacy encoding.
            yield f"{name}{f'.{sheet}' if first else ''}.cue", text if text.isascii() else f"\ufeff{text}"


def _tracks(pieces: list[dict[Any, Any]], tasks: list[str]) -> list[str]:
    lines, gap, earliest = [], 0, 0
    for number, piece in enumerate(pieces, 1):
        start = max(round(piece["start_s"] * _FRAME_RATE), earliest)
        title = " - ".join(piece[task] for task in reversed(tasks) if piece[task]) or f"Piece {piece['piece']}"
        lines += [f"  TRACK {number:02} AUDIO", f'    TITLE "{_text(title)}"']
        lines += [f'    REM {task.upper()}_STATUS "{_text(piece[f"{task}_status"])}"' for task in tasks]
        if gap < start:
            lines.append(f"    INDEX 00 {_time(gap)}")
        lines.append(f"    INDEX 01 {_time(start)}")
        earliest = start + 1
        gap = max(round(piece["end_s"] * _FRAME_RATE), earliest)
    return lines


def _time(frames: int) -> str:
    seconds, frame = divmod(frames, _FRAME_RATE)
    return f"{seconds // 60:02}:{seconds % 60:02}:{frame:02}"


def _text(text: str, longest: int = _LONGEST_TEXT) -> str:
    return tidy(text).replace('"', "'")[:longest]
