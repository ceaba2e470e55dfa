"""The `naghma` command. Each subcommand imports its own work, so that `--help` answers at once."""

import shlex
import sys
from collections.abc import Callable
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import naghma
from naghma import progress
from naghma.errors import NaghmaError
from naghma.process import collect_garbage_rarely

app = typer.Typer(
    help=naghma.__doc__,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


class Task(StrEnum):
    INSTRUMENT = "instrument"
    ENSEMBLE = "ensemble"
    MODE = "mode"


Archive = Annotated[Path, typer.Argument(help="A folder of recordings, searched to any depth and never written to.")]
Out = Annotated[Path, typer.Option(help="The folder for the results.")]
Results = Annotated[Path, typer.Argument(help="The --out folder of a command, or reports/<study>.")]
MovedArchive = Annotated[
    Path | None, typer.Option(help="The folder of the recordings, if they are not where the run found them.")
]
SavedModel = Annotated[Path, typer.Argument(help="A saved model: OUT/model, or models/<study>/model.")]
Changes = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key of params.yaml.")]
Corrections = Annotated[Path | None, typer.Option(help="The corrections file, if it is not OUT/corrections.csv.")]


def _archive_command(name: str, description: str) -> Callable[..., None]:
    """`label` and `audit` take the same options."""

    @app.command(name, help=description)
    def command(
        archive: Archive,
        out: Out,
        labels: Annotated[
            Path | None, typer.Option(help="A table with `file` and `label`. Without it, subfolders name the classes.")
        ] = None,
        task: Annotated[
            Task | None,
            typer.Option(help="`mode` serves raga, dastgah and makam.", show_default="from the table, else instrument"),
        ] = None,
        label_column: Annotated[
            str | None, typer.Option(metavar="NAME", help="The heading of the table's column of labels.")
        ] = None,
        changes: Changes = None,
        corrections: Corrections = None,
    ) -> None:
        from naghma.settings.merging import parse_assignments

        settings = parse_assignments(changes or [])
        with progress.shown():
            run = getattr(naghma, name)
            summary = run(
                archive,
                labels,
                out=out,
                task=task and task.value,
                label_column=label_column,
                settings=settings,
                corrections=corrections,
            )
        _say(
            summary, f"Open {out / 'report.html'}, or listen and correct with `naghma review {shlex.quote(str(out))}`."
        )

    return command


_archive_command("label", "Label an archive from a few labelled recordings.")
_archive_command("audit", "Rank an archive's labels by how likely they are to be wrong.")


@app.command()
def index(
    archive: Archive,
    out: Out,
    task: Annotated[
        list[Task] | None,
        typer.Option(
            help="`mode` compares melodies, and the others timbre. Repeat it for several.",
            show_default="as before in OUT, else instrument",
        ),
    ] = None,
    changes: Changes = None,
    corrections: Corrections = None,
) -> None:
    """Prepare an archive that has no labels for `search` and `review`."""
    from naghma.settings.merging import parse_assignments

    settings = parse_assignments(changes or [])
    with progress.shown():
        summary = naghma.index(
            archive, out=out, task=[one.value for one in task or []], settings=settings, corrections=corrections
        )
    _say(summary, f"Listen and name what you hear with `naghma review {shlex.quote(str(out))}`.")


@app.command()
def search(
    out: Results,
    query: Annotated[str, typer.Argument(help="A recording's name in the archive, or any audio file.")],
    start: Annotated[str | None, typer.Option(metavar="T", help="Where the example starts: 90 or 1:30.")] = None,
    end: Annotated[str | None, typer.Option(metavar="T", help="Where it ends.")] = None,
    top: Annotated[int, typer.Option(metavar="N", help="How many recordings to list.")] = 20,
    task: Annotated[
        Task | None, typer.Option(help="Where OUT has several: `mode` compares melodies, and the others timbre.")
    ] = None,
) -> None:
    """List the passages that are most like an example, as CSV, best first."""
    from naghma.reporting.tables import table_text

    with progress.shown():
        found = naghma.search(out, query, start=start, end=end, top=top, task=task and task.value)
    typer.echo(table_text(found), nl=False)


@app.command()
def predict(
    model: SavedModel, audio: Annotated[list[Path], typer.Argument(help="Files or folders.")], out: Out
) -> None:
    """Label new recordings with a saved model."""
    with progress.shown():
        summary = naghma.predict(model, audio, out=out)
    _say(summary, f"The labels are in {out / ('pieces.csv' if summary.tasks else 'labels.csv')}.")


@app.command()
def listen(model: SavedModel, source: Annotated[str, typer.Argument(help="A file, or - for standard input.")]) -> None:
    """Label each second of a file or stream: start, label, confidence, status and, of several, the task."""
    # Unbuffered, or a live stream would be held back until a buffer had filled.
    with open(sys.stdin.fileno(), "rb", 0, closefd=False) if source == "-" else nullcontext(Path(source)) as sound:
        for moment in naghma.listen(model, sound):
            cells = [moment.start_s, moment.label, f"{moment.confidence:.2f}", moment.status]
            typer.echo("\t".join(map(str, [*cells, moment.task] if moment.task else cells)))


@app.command()
def review(
    out: Results,
    archive: MovedArchive = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    who: Annotated[str, typer.Option(help="The name recorded with each decision. By default, your login.")] = "",
) -> None:
    """Listen, confirm and correct, on a local page."""
    from naghma.review.server import serve

    with progress.shown():
        serve(out, archive=archive, port=port, open_browser=browser, who=who)


@app.command()
def export(
    out: Results,
    format: Annotated[str, typer.Option(help="xlsx, cue, audacity, raven, label-studio, jams or embeddings.")],
    archive: MovedArchive = None,
) -> None:
    """Write the catalogue, the timeline or the embeddings for another tool."""
    with progress.shown():
        folder = naghma.export(out, format, archive=archive)
    typer.echo(f"Written to {folder}.")


Version = Annotated[str, typer.Argument(help="An output folder, a Git revision, a DVC experiment, or `workspace`.")]
StudyName = Annotated[str | None, typer.Option(help="One study. By default, each that both hold.")]


@app.command()
def compare(a: Version, b: Version, study: StudyName = None) -> None:
    """Tell whether the difference in accuracy between two runs is real."""
    _say_each(naghma.compare(a, b, study=study), a, b)


@app.command()
def diff(a: Version, b: Version, study: StudyName = None) -> None:
    """List what changed in the dataset between two runs, by whom, and why."""
    _say_each(naghma.diff(a, b, study=study), a, b)


def _say_each(results: dict[str, Any], a: str, b: str) -> None:
    parts = ([f"{name}: A is {a}, B is {b}", *result.lines()] for name, result in results.items())
    typer.echo("\n\n".join("\n".join(lines) for lines in parts))


def _say(summary: Any, last: str) -> None:
    typer.echo("\n".join([*summary.lines(), last]))


def main() -> None:
    """Run the command, and turn what the user can put right into one line and a failing exit status."""
    collect_garbage_rarely()
    try:
        app()
    except (NaghmaError, OSError) as error:
        sys.exit(f"naghma: {' '.join(str(error).splitlines())}")
    except MemoryError:
        sys.exit("naghma: out of memory; a lower train_encoder.sample_s holds less of the archive at once")
