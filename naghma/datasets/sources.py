"""Every source by the name that studies use, and the one way to read any of them."""

from naghma.datasets import (
    archive,
    audioset,
    class_folders,
    compmusic,
    fsd50k,
    irmas,
    nava,
    otmm,
    pcid,
    pim,
    rendered,
    saraga,
    tabla_solo,
    tinysol,
)
from naghma.datasets.dataset import Contents, Dataset, Request
from naghma.datasets.selection import adapt, choose
from naghma.errors import InputError, NaghmaError

DATASETS: dict[str, Dataset] = {
    "archive": archive.DATASET,
    "audioset": audioset.DATASET,
    "compmusic_carnatic": compmusic.CARNATIC,
    "compmusic_hindustani": compmusic.HINDUSTANI,
    "demo_instruments": rendered.INSTRUMENTS,
    "demo_modes": rendered.MODES,
    "fsd50k": fsd50k.DATASET,
    "irmas": irmas.TRAINING,
    "irmas_test": irmas.TEST,
    "nava": nava.BY_INSTRUMENT,
    "nava_dastgah": nava.BY_DASTGAH,
    "otmm_makam": otmm.DATASET,
    "pcid": pcid.DATASET,
    "pim": pim.DATASET,
    "saraga_carnatic": saraga.CARNATIC,
    "saraga_hindustani": saraga.HINDUSTANI,
    "tabla_solo": tabla_solo.DATASET,
    "tinysol": tinysol.DATASET,
    "zenodo": class_folders.DATASET,
}


def read_source(request: Request) -> Contents:
    """A source's recordings with its options applied. Every error starts with the source's name."""
    source, dataset = request.source, DATASETS[request.source.name]
    # A demo has rendered as many as were asked for.
    limits = source.model_copy(update={"per_class": 0}) if dataset.access == "rendered" else source
    try:
        contents = dataset.read(request)
        if contents.listing.empty:
            raise InputError("no recordings were found in it")
        return adapt(choose(contents, limits), source)
    except NaghmaError as error:
        raise type(error)(f"{source.called}: {error}") from error
    except (LookupError, ValueError, OSError) as error:
        raise InputError(f"{source.called}: it cannot be read in the expected layout ({error!r})") from error
