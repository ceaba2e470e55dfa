"""Tabla Solo: 38 compositions from a commercial DVD, which its owners give out on request."""

from naghma.catalog.scan import scan
from naghma.datasets.dataset import Contents, Dataset, Request, listing_of

_HOW = "Ask for Tabla Solo at https://zenodo.org/records/1267024 (research only), and unpack it there"


def read(request: Request) -> Contents:
    """Every recording is of the tabla. They come from one DVD, so they are one group."""
    found = scan(request.supplied_folder(_HOW), pitch_tracks=False)
    listing = listing_of({"file": file, "path": path} for file, path in found.items())
    return Contents(listing.assign(label="Tabla", group="DVD"))


DATASET = Dataset(
    title="Tabla Solo",
    access="supplied",
    size="38 recordings",
    licence="research only",
    citation="Gupta, Srinivasamurthy, Kumar, Murthy and Serra, ISMIR 2015. doi:10.5281/zenodo.1267024",
    read=read,
)
