import hashlib
import re
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

from naghma.catalog.build import build_catalog
from naghma.catalog.records import LISTING, SPANS
from naghma.datasets import compmusic, fsd50k, irmas, otmm, saraga, tinysol
from naghma.datasets.dataset import Unavailable
from naghma.datasets.sources import DATASETS
from naghma.errors import InputError, SettingsError
from naghma.settings.data import Catalog
from naghma.settings.studies import SUPPLIED, SourceName
from tests.datasets.packing import write_files, zipped
from tests.datasets.stand_ins import npy

OPTIONS = {
    "audioset": {"classes": ["Tabla", "Sitar"]},
    "demo_instruments": {"per_class": 1},
    "demo_modes": {"per_class": 1},
    "fsd50k": {"classes": ["Guitar", "Cymbal"]},
    "zenodo": {"record": 7},
}


def heard(listing):
    """What each stand-in recording says that it is of."""
    return [Path(path).read_text().partition("/")[0] for path in listing.path]


def test_every_source_of_the_settings_is_implemented():
    assert set(DATASETS) == set(get_args(SourceName))
    assert {name for name, dataset in DATASETS.items() if dataset.access == "supplied"} == set(SUPPLIED)


@pytest.mark.parametrize("module", [compmusic, fsd50k, irmas, otmm, saraga, tinysol])
def test_pinned_files_are_of_one_record_and_have_distinct_checksums(module):
    assert len({file.record for file in module.FILES}) == 1
    assert len({file.md5 for file in module.FILES if re.fullmatch("[0-9a-f]{32}", file.md5)}) == len(module.FILES)


@pytest.mark.parametrize("name", DATASETS)
def test_contract(name, at_hand, read, zenodo):
    dataset, contents = DATASETS[name], read(name, **OPTIONS.get(name, {}))
    listing = contents.listing
    assert all([dataset.title, dataset.size, dataset.licence])
    assert "doi:" in dataset.citation or dataset.access != "download"
    assert (list(listing), list(contents.spans)) == (list(LISTING), list(SPANS))
    assert listing.file.is_unique
    assert all(Path(path).is_absolute() and Path(path).is_file() for path in listing.path)
    assert [Path(file).suffix for file in listing.file] == [Path(path).suffix for path in listing.path]
    assert set(listing.source) == {name}
    assert set(listing.split) <= {"", "train", "test"}
    assert ((listing.label != "") | (listing.truth != "")).mean() > 0.5
    assert listing.tonic_hz.dropna().between(60, 600).all()
    assert read(name, **OPTIONS.get(name, {})).listing.equals(listing)
    assert not zenodo.requests


@pytest.mark.parametrize("name", SUPPLIED)
def test_a_missing_supplied_source_says_where_it_goes(name, read, tmp_path):
    with pytest.raises(Unavailable, match=f"{name}: nothing is in {tmp_path / SUPPLIED[name]}. (Ask|Get|Put)"):
        read(name, **OPTIONS.get(name, {}))


def test_tinysol_has_its_folds_and_takes_labels_from_folders(at_hand, read):
    listing = read("tinysol").listing
    assert list(listing.label) == heard(listing)
    assert list(listing.fold) == [int(re.search(r"A#(\d)", file)[1]) for file in listing.file]


def test_a_table_without_an_expected_column_ends_in_one_line(at_hand, read, monkeypatch, tmp_path):
    write_files(tmp_path / "data/downloads", {"other.csv": "Name\n"})
    table = replace(tinysol.FILES[1], key="other.csv", md5=hashlib.md5(b"Name\n").hexdigest())
    monkeypatch.setattr(tinysol, "FILES", (tinysol.FILES[0], table))
    with pytest.raises(InputError, match=r"tinysol: it cannot be read in the expected layout \(KeyError\('Path'"):
        read("tinysol")


def test_irmas_groups_by_song_and_does_not_take_the_genre_cla_for_a_clarinet(at_hand, read):
    listing = read("irmas").listing
    assert list(listing.label) == heard(listing)
    assert set(listing.groupby("group").size()) == {2}
    assert set(listing.split) == {""}


def test_irmas_songs_with_identical_excerpts_end_in_one_group(at_hand, read, tmp_path):
    contents = read("irmas")
    first, second = (contents.listing[contents.listing.group == song] for song in ("0000", "0005"))
    Path(second.path.iloc[0]).write_bytes(Path(first.path.iloc[0]).read_bytes())
    catalog = build_catalog(contents.listing, contents.spans, tmp_path / "none", Catalog(), root=tmp_path).catalog
    groups = catalog.recordings.set_index("file").group
    assert groups[[*first.file, *second.file]].nunique() == 1
    assert groups.nunique() == 14


def test_irmas_test_set_is_hidden_truth_with_several_labels(at_hand, read):
    listing = read("irmas_test").listing.set_index("file")
    row = listing.loc["Part1/(01) Canción - live-2.wav"]
    assert (row.label, row.truth, row.split, row.group) == ("", "Piano|Violin", "test", "(01) Canción - live")
    assert len(listing) == 9
    assert "Piano; Violin" in read("irmas_test", task="ensemble").listing["truth"].tolist()


def test_fsd50k_keeps_and_unpacks_only_clips_of_exactly_one_wanted_class(at_hand, read, tmp_path):
    contents = read("fsd50k", classes=["Guitar", "Cymbal", "Sitar"])
    listing = contents.listing
    assert list(listing.label) == heard(listing)
    assert listing.label.value_counts().to_dict() == {"Guitar": 4, "Cymbal": 4, "Sitar": 1}
    assert set(zip(listing.group, listing.split, strict=True)) == {
        *[(f"user{take}", "train") for take in range(3)],
        ("user9", "test"),
    }
    assert contents.notes == ("Clips left out for having more than one of the classes: 1",)
    assert len(list((tmp_path / "store").rglob("*.wav"))) == 9


@pytest.mark.parametrize("name", ["fsd50k", "audioset"])
def test_sources_of_many_labels_need_known_classes(name, at_hand, read):
    with pytest.raises(SettingsError, match="'classes' must say which are wanted"):
        read(name)
    with pytest.raises(SettingsError, match=f"{name}: it has no class 'tabla'; the nearest is 'Tabla'"):
        read(name, classes=["tabla"])


def test_pcid_is_found_at_any_depth_with_its_parts_and_pieces_grouped(read, tmp_path):
    names = [
        "Train/ney_anban/a.mp3_0.mp3",
        "Train/ney_anban/a.mp3_1.mp3",
        "Validation/Oud/extra/Tar (1)_chunk_0000.wav",
        "Test/Ney/a.mp3",
        "Test/notes.mp3",
    ]
    write_files(tmp_path / "data/downloads/16580241", {"all.zip": zipped({f"v2/{name}": name for name in names})})
    contents = read("pcid")
    assert contents.listing.set_index("file").loc[names, ["label", "group", "split"]].to_numpy().tolist() == [
        ["Ney Anban", "Ney Anban/a", "train"],
        ["Ney Anban", "Ney Anban/a", "train"],
        ["Oud", "Oud/Tar (1)", "train"],
        ["Ney", "Ney/a", "test"],
        ["", "/notes", "test"],
    ]
    assert contents.notes == ("Recordings in no class folder, so unlabelled: 1",)


def test_a_record_may_have_one_archive_a_class_and_performers_in_its_names(read, tmp_path):
    archives = {f"{bird}.zip": zipped({"ali_1.wav": bird, "sara_1.WAV": bird}) for bird in ("Owl", "Wren")}
    write_files(tmp_path / "data/downloads/8", archives)
    listing = read("zenodo", record=8, group_pattern="^([a-z]+)_").listing
    assert list(listing.label) == heard(listing)
    assert list(listing.group) == ["ali", "sara"] * 2
    with pytest.raises(SettingsError, match="must be a regular expression with one group"):
        read("zenodo", record=8, group_pattern="[a-z]+")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"Owl.zip": zipped({"a.wav": "a"}), "Wren.rar": "?"}, "Wren.rar is not a whole zip or tar; unpack record 8"),
        ({"paper.pdf": "?"}, r"no recordings are in record 8 \(paper.pdf\)"),
        ({"all.zip": zipped({"a.wav": "a", "b.wav": "b"})}, "not laid out as class folders"),
    ],
)
def test_a_record_of_another_layout_is_refused(files, message, read, tmp_path):
    write_files(tmp_path / "data/downloads/8", files)
    with pytest.raises(InputError, match=message):
        read("zenodo", record=8)


def test_pim_joins_each_performance_from_its_own_pieces_in_order(at_hand, read):
    listing = read("pim", classes=["Maru_bihaag"]).listing
    assert list(listing.file) == ["Maru_bihaag-1.npy", "Maru_bihaag-10.npy", "Maru_bihaag-100.npy"]
    assert np.load(listing.path.iloc[0]).tolist() == [[9, 9, 9, 10, 10, 10]] * 4
    assert list(listing.tonic_hz) == pytest.approx([138.59, 220, 220], abs=0.01)
    assert list(listing.group) == ["", "Singer 1", "Singer 2"]


def test_pim_without_its_table_is_labelled_by_name_and_says_so(read, tmp_path):
    piece = npy(np.zeros((4, 3)))
    write_files(tmp_path / "data/downloads/15461509", {"Des-1_chunk0.npy": piece, "nan-1_chunk0.npy": piece})
    contents = read("pim")
    assert list(contents.listing.label) == ["Des", ""]
    assert "no tonic or singer" in contents.notes[0]
    write_files(tmp_path, {"good.csv": "Audio_file,Raga Name,Tonic\nDes-1,Desh,A\n", "bad.csv": "file,label\n"})
    assert list(read("pim", labels="good.csv").listing.label) == ["Desh", ""]
    with pytest.raises(InputError, match="it has no column 'Audio_file'"):
        read("pim", labels="bad.csv")


@pytest.mark.parametrize("name", ["saraga_hindustani", "saraga_carnatic"])
def test_saraga_gives_mixes_and_leaves_a_medley_unlabelled(name, at_hand, read, tmp_path):
    listing = read(name).listing
    assert list(listing.label) == [raga.replace("Yaman+Todi", "") for raga in heard(listing)]
    assert listing.groupby("group").tonic_hz.count().to_dict() == {"Artist 0": 4, "Artist 1": 0, "Artist 2": 3}
    assert len(list((tmp_path / "store").rglob("*.mp3"))) == 10


@pytest.mark.parametrize(("name", "piece"), [("compmusic_hindustani", "Khayal"), ("compmusic_carnatic", "Kriti")])
def test_compmusic_gives_one_tradition_with_the_fine_tonic_where_there_is_one(name, piece, at_hand, read):
    listing = read(name).listing
    assert listing.file.str.contains(piece).all()
    assert listing.label.value_counts().to_dict() == {"Yaman kalyāṇ": 3, "Tōḍī": 3, "Mārvā": 3}
    assert listing.groupby("group").tonic_hz.mean().to_dict() == {"Artist_0": 219, "Artist_1": 220, "Artist_2": 220}


def test_otmm_tracks_get_their_times(at_hand, read):
    row = read("otmm_makam").listing.set_index("file").loc["rast-2.pitch"]
    assert (row.label, row.group, row.tonic_hz) == ("Rast", "Artist 2", 220)
    # The stand-in rises by 1 Hz a frame.
    seconds, hz = np.loadtxt(row.path).T
    assert seconds == pytest.approx((hz - hz[0]) * 128 / 44100, abs=1e-4)


def test_nava_reads_names_and_lists(at_hand, read):
    listing = read("nava").listing
    assert list(listing.label) == heard(listing)
    assert listing.split.value_counts().to_dict() == {"train": 20, "test": 5}
    assert set(listing.group[listing.split == "test"]) == {"00", "10", "20", "30", "40"}
    assert set(read("nava", parts=["dev"]).listing.group) == {"01", "11", "21", "31", "41"}
    dastgahs = read("nava_dastgah").listing
    digits = dastgahs.file.map(lambda file: Path(file).name[2])
    assert set(zip(digits, dastgahs.label, strict=True)) == {("0", "Shur"), ("3", "Homayoun"), ("6", "Chahargah")}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"dev.txt": "0_0_77_1\n"}, "lacks 1 of the recordings in its lists, such as 0_0_77_1"),
        ({"dev.txt": "9_0_77_1\n", "Data/9_0_77_1.mp3": "?"}, "character 1 of 9_0_77_1.mp3 should be a digit below 5"),
        ({"copy/dev.txt": ""}, "it holds 2 files called dev.txt, not one"),
    ],
)
def test_nava_in_another_layout_is_refused(files, message, at_hand, read, tmp_path):
    write_files(tmp_path / "data/supplied/nava/NavaDataset", files)
    with pytest.raises(InputError, match=message):
        read("nava")


def test_audioset_matches_clips_however_they_are_named(at_hand, read):
    contents = read("audioset", classes=["Tabla", "Sitar"])
    assert list(contents.listing.label) == heard(contents.listing)
    assert contents.listing.split.value_counts().to_dict() == {"train": 4, "test": 2}
    assert contents.notes[0].endswith("none of the classes, or several: 4")


def test_an_unlabelled_archive_takes_truth_from_its_gold_table_and_not_its_folders(at_hand, read):
    options = {"folder": "data/supplied/ragas/unlabelled", "role": "unlabelled"}
    listing = read("archive", truth="data/supplied/ragas/gold.csv", **options).listing
    assert (set(listing.label), list(listing.truth)) == ({""}, ["Des", "", "", "Yaman", "", ""])
    assert "no checked labels in gold.csv" in read("archive", truth="gold.csv", optional=True, **options).notes[0]
    with pytest.raises(InputError, match=r"gold\.csv"):
        read("archive", truth="gold.csv", **options)
