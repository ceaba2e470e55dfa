"""Print the tables of docs/speed.md: `python -m benchmarks.speed CORPUS SCRATCH [--rows ...]`."""

import argparse
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from benchmarks.speed.archives import Splicer
from benchmarks.speed.commands import Commands, start_up
from benchmarks.speed.measuring import apart, row, watched
from naghma.store import store_folder

_HOUR, _CLIP_S, _SHORT_S = 3600, 10, 2


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.speed", formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("corpus", type=Path, help="a folder with audio/ and truth.csv (file, label)")
    parser.add_argument("scratch", type=Path, help="where generated recordings are kept: 58 MB an hour")
    parser.add_argument("--rows", nargs="+", choices=_ROWS, default=list(_ROWS), help="what to measure")
    parser.add_argument("--nodes", type=int, default=61_705, help="for graph")
    parser.add_argument("--most-nodes", type=int, default=1_000_000, help="for growth")
    parser.add_argument("--hours", type=int, default=20, help="for label")
    parser.add_argument("--clips", type=int, default=640, help="for clips; there are also five examples a class")
    parser.add_argument("--scale-hours", type=int, nargs="+", default=[2, 200], help="for scale")
    parser.add_argument("--file-hours", type=int, default=6, help="for long_file, mode and decoding")
    parser.add_argument("--files", type=int, default=5000, help="for short_files and decoding")
    parser.add_argument("--checkout", type=Path, help="for start: a clone in which dvc repro may be run")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="for the commands")
    options = parser.parse_args()
    options.scratch = options.scratch.resolve()
    options.scratch.mkdir(parents=True, exist_ok=True)
    print("| work | result |\n| --- | --- |")
    for name in options.rows:
        _ROWS[name](options)


def _graph(options: argparse.Namespace) -> None:
    apart("graph.beside_peers", options.nodes)


def _growth(options: argparse.Namespace) -> None:
    first = None
    for nodes in (options.most_nodes // 10, options.most_nodes):
        with watched() as cost:
            cost_s, right = apart("graph.fit", nodes)
        first = first or cost_s
        result = f"{cost_s:.1f} s ({cost_s / first:.1f}x), {cost.gigabytes:.2f} GB, {right:.1%} right"
        row(f"`LabelPropagator.fit`, {nodes:,} nodes", result)


def _decoding(options: argparse.Namespace) -> None:
    splicer = Splicer(options.corpus, options.scratch)
    for count, seconds in ((2 * options.file_hours, _HOUR // 2), (options.files, _SHORT_S)):
        paths = [splicer.recording(number, seconds) for number in range(count)]
        with _fresh(options):
            apart("decoding.beside_librosa", f"{count:,} x {seconds:,} s", paths)


def _label(options: argparse.Namespace) -> None:
    with _archive(options, options.hours, _HOUR) as commands:
        first_s = commands.label()
        commands.again(first_s)
        commands.refit()
        commands.audit()
        commands.predict()
        commands.results()
        commands.listen()


def _clips(options: argparse.Namespace) -> None:
    with _archive(options, options.clips, _CLIP_S) as commands:
        commands.again(commands.label())


def _scale(options: argparse.Namespace) -> None:
    for hours in options.scale_hours:
        with _archive(options, hours, _HOUR) as commands:
            commands.label()
            commands.refit()
            commands.results()


def _long_file(options: argparse.Namespace) -> None:
    with _archive(options, 1, options.file_hours * _HOUR) as commands:
        commands.label()


def _short_files(options: argparse.Namespace) -> None:
    with _archive(options, options.files, _SHORT_S) as commands:
        commands.label()
        commands.predict()
        commands.results()


def _mode(options: argparse.Namespace) -> None:
    with _archive(options, 6 * options.file_hours, _HOUR // 6) as commands:
        commands.label("--task", "mode")


def _start(options: argparse.Namespace) -> None:
    start_up(options.checkout)


@contextmanager
def _fresh(options: argparse.Namespace) -> Iterator[Path]:
    """A new folder, with a store that holds only the pretrained weights that were already downloaded."""
    weights = store_folder("pretrained")
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
        shutil.copytree(weights, Path(folder, "store", "pretrained"))
        with patch.dict(os.environ, NAGHMA_STORE=str(Path(folder, "store"))):
            yield Path(folder)


@contextmanager
def _archive(options: argparse.Namespace, count: int, seconds: int) -> Iterator[Commands]:
    changes = [f"--set={change}" for change in options.set]
    with _fresh(options) as folder:
        yield Commands(Splicer(options.corpus, options.scratch), folder, count, seconds, changes)


_ROWS: dict[str, Callable[[argparse.Namespace], None]] = {
    "graph": _graph,
    "growth": _growth,
    "decoding": _decoding,
    "label": _label,
    "clips": _clips,
    "scale": _scale,
    "long_file": _long_file,
    "short_files": _short_files,
    "mode": _mode,
    "start": _start,
}

if __name__ == "__main__":
    main()
