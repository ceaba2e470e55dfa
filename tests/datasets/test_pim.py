import numpy as np
import pytest

from naghma.datasets.performers import performer_groups
from naghma.errors import InputError
from tests.datasets.packing import write_files
from tests.datasets.stand_ins import npy

MAGNITUDE = np.random.default_rng(0).rayleigh(0.01, (32, 9)) + 40 * np.eye(32, 9)
DECIBELS = 20 * np.log10(MAGNITUDE)


@pytest.fixture
def pim(read, tmp_path):
    def pim(files):
        write_files(tmp_path / "data/downloads/15461509", files)
        return read("pim")

    return pim


def test_spellings_of_one_name_are_one_group():
    same = [
        [["VIDUSHI MEERA KULKARNI"], ["Meera Kulkarni (Vocal)"], ["SMT.MIRA KULKARNI"]],
        [["PT. RAM NATH"], ["RAMNATH (PROF.) (VOCAL)"]],
        [
            ["ARUN SEN & PT. VARUN GHOSH"],
            ["VARUN GHOSH"],
            ["ARUN SEN", "ARUN BIHARI SENGUPTA"],
            ["ARUN BIHARI SENGUPTA"],
        ],
    ]
    groups = iter(performer_groups([texts for own in same for texts in own]))
    assert len({frozenset(next(groups) for _ in own) for own in same}) == 3
    assert all(len(set(performer_groups(own))) == 1 for own in same)
    assert performer_groups([["", "N/A"], []]) == ["", ""]


def test_a_singer_is_found_in_whichever_column_names_them(pim):
    table = """Audio_file,Raga Name,Tonic,Remarks,Artist Hindustani Music,Singer
Des-1,Des,A,,,VIDUSHI MEERA KULKARNI
Des-2,Des,A,,MEERA KULKARNI (VOCAL),
Des-3,Des,A,VOCAL BY DR. MEERA KULKARNI CUT- 02,,
Des-4,Des,A,,,PT. RAM NATH
"""
    listing = pim({"Metadata.csv": table} | {f"Des-{take}_0.npy": npy(DECIBELS) for take in range(1, 5)}).listing
    assert listing.group.factorize()[0].tolist() == [0, 0, 0, 1]


def test_an_odd_array_is_skipped_and_counted(pim):
    silent = np.where(np.eye(32, 9), DECIBELS, -np.inf)
    arrays = {"Des-1_0": DECIBELS, "Des-1_1": DECIBELS[:5], "Des-1_2": silent, "Des-2_0": DECIBELS[0]}
    contents = pim({f"{name}.npy": npy(array) for name, array in arrays.items()} | {"Des-1_3.npy": b"no array"})
    [joined] = map(np.load, contents.listing.path)
    assert (joined.shape, np.isfinite(joined).all()) == ((32, 18), True)
    assert contents.notes[-1].endswith("not of the usual shape: 3")


@pytest.mark.parametrize("scale", [np.log, np.log10, np.log1p, np.abs, np.square])
def test_a_scale_other_than_decibels_is_refused(pim, scale):
    with pytest.raises(InputError, match=r"Des-1_0\.npy .* is not a range of decibels"):
        pim({"Des-1_0.npy": npy(scale(MAGNITUDE))})
