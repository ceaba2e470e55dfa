"""IRMAS: 6,705 excerpts with one leading instrument, and a test set of 2,874 that may have several."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from naghma.catalog.classes import joined
from naghma.datasets.dataset import Contents, Dataset, Request, listing_of, member
from naghma.datasets.download import RecordFile
from naghma.datasets.unpack import members
from naghma.errors import InputError

FILES = (
    RecordFile(1290750, "IRMAS-TrainingData.zip", "4fd9f5ed5a18d8e2687e6360b5f60afe"),
    RecordFile(1290750, "IRMAS-TestingData-Part1.zip", "5a2e65520dcedada565dff2050bb2a56"),
    RecordFile(1290750, "IRMAS-TestingData-Part2.zip", "afb0c8ea92f34ee653693106be95c895"),
    RecordFile(1290750, "IRMAS-TestingData-Part3.zip", "9b3fb2d0c89cdc98037121c25bd5b556"),
)

INSTRUMENTS = {
    "cel": "Cello",
    "cla": "Clarinet",
    "flu": "Flute",
    "gac": "Acoustic guitar",
    "gel": "Electric guitar",
    "org": "Organ",
    "pia": "Piano",
    "sax": "Saxophone",
    "tru": "Trumpet",
    "vio": "Violin",
    "voi": "Voice",
}


def read_training(request: Request) -> Contents:
    """A group is a song. Some songs are there twice under two numbers, and the catalogue joins those by content."""
    rows = []
    for name, path in members(FILES[:1], request, endings=[".wav"]).items():
        code, clip = PurePosixPath(name).parts[-2:]
        song = re.search(r"(\d{4})__\d+\.wav$", clip)
        if not song:
            raise InputError(f"{name} is not named as expected, so its song is not known")
        rows.append({"file": f"{code}/{clip}", "path": path, "label": _instrument(code, name), "group": song[1]})
    return Contents(listing_of(rows).assign(split="train"))


def read_test(request: Request) -> Contents:
    """Each excerpt's instruments are its `truth`, so none is ever trained on."""
    files = members(FILES[1:], request, endings=[".wav", ".txt"])
    rows = []
    for name, path in files.items():
        if name.endswith(".wav"):
            beside = name.removesuffix(".wav") + ".txt"
            codes = (files.get(beside) or member(files, beside)).read_text(errors="replace").split()
            part, clip = name.split("/")[0].removeprefix("IRMAS-TestingData-"), PurePosixPath(name)
            names = {_instrument(code, beside) for code in codes}
            truth = joined(names) if request.task == "ensemble" else "|".join(sorted(names))
            song = re.sub(r"-\d+$", "", clip.stem)
            rows.append({"file": f"{part}/{clip.name}", "path": path, "truth": truth, "group": song, "split": "test"})
    return Contents(listing_of(rows))


def _instrument(code: str, name: str) -> str:
    if code not in INSTRUMENTS:
        raise InputError(f"{name} names the unknown instrument '{code}'")
    return INSTRUMENTS[code]


TRAINING = Dataset(
    title="IRMAS 1.0, training set",
    access="download",
    size="3.2 GB",
    licence="CC BY-NC-SA 3.0, not to be passed on",
    citation="Bosch, Fuhrmann and Herrera, IRMAS 1.0, 2014. doi:10.5281/zenodo.1290750",
    read=read_training,
)
TEST = replace(TRAINING, title="IRMAS 1.0, test set", size="stated when fetched", read=read_test)
