"""An archive of one's own, or a private one such as Prasar Bharati's. It is read where it lies."""

from naghma.catalog.listing import list_archive, with_truth
from naghma.datasets.dataset import Contents, Dataset, Request

_HOW = "Put the recordings there, or set 'folder' to where they are"


def read(request: Request) -> Contents:
    labels, truth = request.paths.get("labels"), request.paths.get("truth")
    folder, task = request.supplied_folder(_HOW), request.task
    listing, spans = list_archive(folder, labels, pitch_tracks=task == "mode", task=task)
    if request.source.role == "unlabelled" and not labels:
        # An unlabelled archive's subfolders are years or series, and must not be taken for hidden truth.
        listing = listing.assign(label="")
    if truth and request.source.optional and not truth.exists():
        return Contents(listing, spans, (f"There are no checked labels in {request.source.truth}, so none are scored",))
    return Contents(with_truth(listing, truth, task=task) if truth else listing, spans)


DATASET = Dataset(
    title="A private archive", access="supplied", size="as it is", licence="its owner's", citation="", read=read
)
