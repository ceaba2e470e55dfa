"""TinySOL: 2,913 single notes of 14 orchestral instruments, with five official folds."""

from pathlib import PurePosixPath

import pandas as pd

from naghma.datasets.dataset import Contents, Dataset, Request, listing_of, member
from naghma.datasets.download import RecordFile
from naghma.datasets.unpack import members

FILES = (
    RecordFile(3685367, "TinySOL.tar.gz", "36030a7fe389da86c3419e5ee48e3b7f"),
    RecordFile(3685367, "TinySOL_metadata.csv", "a86c9bb115f69e61f2f25872e397fc4a"),
)


def read(request: Request) -> Contents:
    files = members(FILES, request, endings=[".wav", ".csv"])
    # <Family>/<Instrument>/ordinario/<note>.wav
    notes = {"/".join(PurePosixPath(name).parts[-4:]): path for name, path in files.items()}
    table = pd.read_csv(files[FILES[1].key])
    return Contents(
        listing_of(
            {"file": file, "path": notes.get(file) or member(files, file), "label": file.split("/")[1], "fold": fold}
            for file, fold in zip(table["Path"], table["Fold"], strict=True)
        )
    )


DATASET = Dataset(
    title="TinySOL 6.0",
    access="download",
    size="1.0 GB",
    licence="CC BY 4.0",
    citation="Cella et al., OrchideaSOL, ICMC 2020. doi:10.5281/zenodo.3685367",
    read=read,
)
