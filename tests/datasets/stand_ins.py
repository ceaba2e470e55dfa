"""Small, made-up datasets in the layouts of the real ones."""

import io
import json
import zlib
from itertools import product

import numpy as np

from tests.datasets.packing import split_zipped, tarred, zipped

PCID = "Daf Divan Dutar Gheychak Kamancheh Ney Ney_Anban Oud Qanun Rubab Santur Setar Tanbour Tar Tonbak"
PIM = "Bhairavi Bihag Des Jog Kedar Khamaj Malkauns Maru_bihaag Nayaki_kanada Shuddha_kalyan Sohni Yaman"
FSD50K = "Accordion Cymbal Drum_kit Guitar Organ Piano Tabla Trumpet"
RAGAS = {"id-yaman": "Yaman kalyāṇ", "id-todi": "Tōḍī", "id-marva": "Mārvā"}


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


class StandIns:
    """Builds every source with `takes` recordings a class. Here a recording's bytes only say what it is of."""

    def __init__(self, takes):
        self.takes = range(takes)

    def sound(self, label, take):
        return f"{label}/{take}".encode()

    def melody(self, label, take):
        return self.sound(label, take)

    def pitch(self, label, take, hop_s):
        return np.arange(200, 208) + zlib.crc32(self.sound(label, take)) % 1000 / 10

    def spectrogram(self, label, take, piece):
        return np.full((4, 3), piece, np.float32)

    def records(self):
        """{record: {key: bytes}} of everything on Zenodo."""
        return {
            3685367: self.tinysol(),
            1290750: self.irmas(),
            4060432: self.fsd50k(),
            16580241: self.pcid(),
            15461509: self.pim(),
            4301737: self.saraga(),
            7278506: self.compmusic(),
            4883680: self.otmm(),
            7: {
                "birds.zip": zipped(
                    {f"set/{bird}/{take}.wav": self.sound(bird, take) for bird, take in self._of("Owl Wren")}
                )
            },
        }

    def supplied(self):
        """{path: content} of everything that people put under data/supplied."""
        files = {**self.nava(), **self.audioset()}
        files |= {f"tabla_solo/wav/piece_{take}.wav": self.sound("Tabla", f"solo{take}") for take in self.takes}
        for label, take in self._of("Sitar Veena"):
            files[f"archive/{label}/{take}.wav"] = self.sound(label, f"own{take}")
            files[f"instruments/labelled/{label}/{take}.wav"] = self.sound(label, f"known{take}")
        for task, labels, make in [("instruments", "Sitar Flute", self.sound), ("ragas", "Des Yaman", self.melody)]:
            tapes = {f"1975/tape-{place}.wav": (label, take) for place, (label, take) in enumerate(self._of(labels))}
            files |= {f"{task}/unlabelled/{file}": make(label, f"tape{take}") for file, (label, take) in tapes.items()}
            gold = [f"{file},{label}\n" for file, (label, take) in tapes.items() if take == 0]
            files[f"{task}/gold.csv"] = "file,label\n" + "".join(gold)
        return files

    def _of(self, labels):
        return list(product(labels.split(), self.takes))

    def tinysol(self):
        notes, table = {}, "Path,Fold,Family,Instrument (abbr.),Instrument (in full)\n"
        for folder, take in self._of("Keyboards/Accordion Winds/Flute Brass/Trumpet_C Strings/Violin"):
            family, name = folder.split("/")
            path = f"{folder}/ordinario/{name[:2]}-ord-A#{take}-mf-N-N.wav"
            notes[f"./{path}"] = self.sound(name, f"note{take}")
            table += f"{path},{take % 5},{family},{name[:2]},{name} in full\n"
        return {"TinySOL.tar.gz": tarred(notes), "TinySOL_metadata.csv": table.encode()}

    def irmas(self):
        names = {"cla": "Clarinet", "flu": "Flute", "pia": "Piano", "tru": "Trumpet", "vio": "Violin"}
        clips = {"IRMAS-TrainingData/README.txt": "About"}
        for song, (code, take) in enumerate(self._of(" ".join(names))):
            tags = f"031__[{code}][nod][cla]" if take % 2 else f"[{code}][cla]"
            for excerpt in (1, 2):
                name = f"IRMAS-TrainingData/{code}/{tags}{song:04d}__{excerpt}.wav"
                clips[name] = self.sound(names[code], f"{take}.{excerpt}")
        archives = {"IRMAS-TrainingData.zip": zipped(clips)}
        inner = {1: ("Part1", ["pia", "vio"]), 2: ("IRTestingData-Part2", ["flu"]), 3: ("Part3", ["tru"])}
        for part, (folder, codes) in inner.items():
            clips = {}
            for take in self.takes:
                stem = f"IRMAS-TestingData-Part{part}/{folder}/(0{part}) Canción - live-{take + 1}"
                clips[f"{stem}.wav"] = self.sound(names[codes[0]], f"test{take}")
                clips[f"{stem}.txt"] = "".join(f"{code}\t\n" for code in codes)
            archives[f"IRMAS-TestingData-Part{part}.zip"] = zipped(clips)
        return archives

    def fsd50k(self):
        tables = {"vocabulary.csv": "".join(f"0,{name},/m/0\n" for name in [*FSD50K.split(), "Music"])}
        metadata, archives = {}, {}
        mixed = [("Guitar,Cymbal", 0), ("Sitar", 0)]
        for name, first, count, rows in [
            ("dev", 100, 6, self._of(FSD50K) + mixed),
            ("eval", 900, 2, [(label, 9) for label in FSD50K.split()]),
        ]:
            truth = "fname,labels,mids" + ",split" * (name == "dev") + "\n"
            collection, about, clips = "fname,labels,mids\n", {}, {}
            for number, (label, take) in enumerate(rows, first):
                split = "" if name == "eval" else ",val" if take == 1 else ",train"
                truth += f'{number},"{"" if label == "Sitar" else label + ","}Music",/m/0{split}\n'
                collection += f'{number},"{label}",/m/0\n'
                about[number] = {"title": label, "uploader": f"user{take}"}
                clips[f"FSD50K.{name}_audio/{number}.wav"] = self.sound(label, f"clip{take}")
            tables[f"{name}.csv"] = truth
            metadata[f"collection/collection_{name}.csv"] = collection
            metadata[f"collection/vocabulary_collection_{name}.csv"] = "0,Sitar,/m/0\n"
            metadata[f"{name}_clips_info_FSD50K.json"] = json.dumps(about)
            endings = [f"z{number:02d}" for number in range(1, count)] + ["zip"]
            parts = zip(endings, split_zipped(clips, count), strict=True)
            archives |= {f"FSD50K.{name}_audio.{ending}": part for ending, part in parts}
        for name, files in [("FSD50K.ground_truth", tables), ("FSD50K.metadata", metadata)]:
            archives[f"{name}.zip"] = zipped({f"{name}/{file}": text for file, text in files.items()})
        return archives

    def pcid(self):
        names = {
            f"PCID/Data/{label.replace('_', ' ')}/solo ({take}).mp3": (label, take) for label, take in self._of(PCID)
        }
        return {"PCID.zip": zipped({name: self.sound(*solo) for name, solo in names.items()})}

    def pim(self):
        pieces, table = {}, "Audio_file,Raga Name,Raga,Tonic,Singer\n"
        for raga, take in self._of(PIM):
            name = f"{raga}-{10**take}"
            table += f"{name},{raga},another spelling,{'A' if take else 'C#'},{f'Singer {take}' if take else ''}\n"
            pieces |= {
                f"spectrograms/{name}_{piece}.npy": npy(self.spectrogram(raga, take, piece)) for piece in (10, 9)
            }
        return {"PIM.zip": zipped(pieces), "Metadata.csv": table.encode()}

    def saraga(self):
        archives = {}
        for tradition, key in [("hindustani", "raags"), ("carnatic", "raaga")]:
            files = {"__MACOSX/._junk.mp3": "junk"}
            for ragas, take in [*self._of("Yaman Todi Marva"), ("Yaman+Todi", 0)]:
                folder = f"saraga1.5_{tradition}/Night by the Sea by Artist {take}/Raag {ragas}"
                mix = f"Artist {take} - Raag {ragas}.mp3" if take == 1 else f"Raag {ragas}.mp3.mp3"
                files[f"{folder}/{mix}"] = self.melody(ragas, f"{tradition}{take}")
                files[f"{folder}/Raag {ragas}.multitrack-violin.mp3"] = "a stem"
                files[f"{folder}/Raag {ragas}.pitch.txt"] = "0.0\t0.0\n"
                about = {key: [{"name": "ā", "common_name": raga} for raga in ragas.split("+")]}
                files[f"{folder}/Raag {ragas}.json"] = json.dumps(about)
                if take != 1:
                    files[f"{folder}/Raag {ragas}.ctonic.txt"] = "220.0\n"
            archives[f"saraga1.5_{tradition}.zip"] = zipped(files)
        return archives

    def compmusic(self):
        files = {}
        for tradition, inner in [("Hindustani", "Khayal_mbid"), ("Carnatic", "Kriti/Kriti")]:
            files[f"RagaDataset/{tradition}/_info_/ragaId_to_ragaName_mapping.json"] = json.dumps(RAGAS)
            for raga, take in self._of(" ".join(RAGAS)):
                stem = f"RagaDataset/{tradition}/features/{raga}/Artist_{take}/Vol__1/{inner}"
                track = enumerate(self.pitch(raga, f"{tradition}{take}", 0.0044444))
                files[f"{stem}.pitch"] = "".join(f"{row * 0.0044444:.7f}\t{hz:.2f}\n" for row, hz in track)
                files |= {f"{stem}.tonic": "219\n", f"{stem}.tonicFine": "220\n" if take else ""}
                files |= {f"{stem}.pitchSilIntrpPP": "0\t0\n", f"__MACOSX/{stem}.pitch": "junk"}
        return {"Indian Art Music Raga Recognition Dataset (features).zip": zipped(files)}

    def otmm(self):
        root, files, annotations = "MTG-otmm_makam_recognition_dataset-55ce75a", {}, []
        for makam, take in self._of("Hicaz Rast Saba"):
            mbid = f"{makam.lower()}-{take}"
            annotations.append({"mbid": f"http://musicbrainz.org/recording/{mbid}", "makam": makam, "tonic": 220.0})
            files[f"{root}/data/{makam}/{mbid}.pitch"] = "".join(
                f"{hz:.1f}\n" for hz in self.pitch(makam, take, 128 / 44100)
            )
            files[f"{root}/data/{makam}/{mbid}.json"] = json.dumps({"artist_credits": [{"name": f"Artist {take}"}]})
        files[f"{root}/annotations.json"] = json.dumps(annotations)
        return {"MTG/otmm_makam_recognition_dataset-dlfm2016-fix1.zip": zipped(files)}

    def nava(self):
        files = dict.fromkeys(["all_train.txt", "dev.txt", "test.txt"], "")
        for digit, name in enumerate(["Tar", "Kamancheh", "Santur", "Setar", "Ney"]):
            for artist in range(len(self.takes) + 2):
                stem = f"{digit}_{(digit + artist) % 3 * 3}_{digit}{artist}_1"
                files[f"Data/{stem}.mp3"] = self.sound(name, f"nava{artist}")
                files[{0: "test.txt", 1: "dev.txt"}.get(artist, "all_train.txt")] += f"{stem}\r\n"
        return {f"nava/NavaDataset/{name}": content for name, content in files.items()}

    def audioset(self):
        ids = {"Tabla": "/m/01p970", "Sitar": "/m/0jtg0", "Flute": "/m/0l14j_"}
        header = "# Segments\n# num_ytids=1\n# YTID, start_seconds, end_seconds, positive_labels\n"
        files = dict.fromkeys(["eval_segments.csv", "unbalanced_train_segments.csv"], header)
        rows = [f'0,{mid},"{name}"\n' for name, mid in ids.items()]
        files["class_labels_indices.csv"] = 'index,mid,display_name\n1,/m/04rlf,"Music, of any kind"\n' + "".join(rows)
        for labels, take in [*self._of(" ".join(ids)), ("Tabla+Sitar", 1)]:
            video = f"{'Y-'[take % 2]}{labels[-5:]}_{len(labels):02d}-{take}"
            mids = ",".join(ids[label] for label in labels.split("+"))
            table = "unbalanced_train_segments.csv" if take else "eval_segments.csv"
            files[table] += f'{video}, 30.000, 40.000, "{mids},/m/04rlf"\n'
            name = [f"{video}_30.000_40.000", f"Y{video}", video][take % 3]
            files[f"clips/{name}.wav"] = self.sound(labels, f"video{take}")
        return {f"audioset/{name}": content for name, content in files.items()}
