"""Measure the speech filter: how much speech it finds, how much music it marks, and how fast it is.

    python -m benchmarks.speech MUSIC_FOLDER... --speech SPEECH_FOLDER... [--applause APPLAUSE_FOLDER]

Folders are searched to any depth. Silero VAD alone, under the same smoothing, is measured beside it.
The same music and speech test the applause detector.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from importlib.metadata import distribution
from itertools import product
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage, signal

from naghma.errors import AudioError
from naghma.features import decode
from naghma.features.applause import applause_scores, find_applause
from naghma.features.extract import measure_slices
from naghma.features.speech import SPEECH_RATE, by_second, find_speech, speech_scores
from naghma.features.stored import Features
from naghma.features.voice_activity import voice_probabilities

BLOCK = 30 * SPEECH_RATE
SPEECH_PER_FOLDER = 600 * SPEECH_RATE
SHORTEST_SPEECH = 2 * SPEECH_RATE

Scorer = Callable[[np.ndarray], np.ndarray]


def silero_alone(samples: np.ndarray) -> np.ndarray:
    return by_second(voice_probabilities(samples), -(-len(samples) // SPEECH_RATE))


def read(folder: Path) -> Iterator[np.ndarray]:
    """Every recording in `folder`, in a seeded random order."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    for index in np.random.default_rng(0).permutation(len(paths)):
        try:
            yield np.concatenate(list(decode.stream(paths[index], rate=SPEECH_RATE)))
        except AudioError:
            continue  # Tables and transcripts lie beside the audio.


def read_speech(folder: Path) -> list[np.ndarray]:
    """Up to ten minutes of a folder's sentences."""
    clips: list[np.ndarray] = []
    for clip in read(folder):
        if sum(map(len, clips)) >= SPEECH_PER_FOLDER:
            break
        if len(clip) >= SHORTEST_SPEECH:
            clips.append(clip[:BLOCK])
    return clips


def marked(clips: list[np.ndarray], scorer: Scorer) -> float:
    """The percentage of the time in `clips` that is marked as speech."""
    total = 0.0
    for clip in clips:
        speech = find_speech(np.concatenate([scorer(block) for block in decode.blocks([clip], BLOCK)]))
        total += np.minimum(SPEECH_RATE, len(clip) - SPEECH_RATE * np.flatnonzero(speech)).sum()
    return 100 * total / sum(map(len, clips))


def applause_s(clips: list[np.ndarray]) -> int:
    """The seconds of `clips` that are marked as applause."""
    total = 0
    for clip in clips:
        loudness_db, scores = measure_slices(clip, SPEECH_RATE)[0], applause_scores(clip)
        total += find_applause(
            Features(len(clip) / SPEECH_RATE, loudness_db, 0 * scores, bins=0, applause=scores)
        ).sum()
    return total


def report_announcements(talk: np.ndarray, music: np.ndarray, seconds: int, beneath_db: float) -> None:
    """Put stretches of `talk` in the middle of blocks of `music`, at its level and with no pause before or after."""
    rng, found, spilt = np.random.default_rng(0), [], []
    first = (BLOCK // SPEECH_RATE - seconds) // 2
    spoken = slice(first * SPEECH_RATE, (first + seconds) * SPEECH_RATE)
    for _ in range(40):
        block = music[rng.integers(len(music) - BLOCK) :][:BLOCK].copy()
        words = talk[rng.integers(len(talk) - BLOCK) :][: seconds * SPEECH_RATE]
        block[spoken] = block[spoken] * 10 ** (-beneath_db / 20) + words * block.std() / words.std()
        marks = find_speech(speech_scores(block))
        found.append(marks[first : first + seconds].mean())
        spilt.append(marks.sum() - seconds * found[-1])
    print(
        f"{seconds} s, music {beneath_db} dB below: {100 * np.mean(np.greater(found, 0)):.0f}% noticed, "
        f"{100 * np.mean(found):.0f}% of their time; {np.mean(spilt):.1f} s of music marked around each"
    )


def conditions(music: list[np.ndarray], rng: np.random.Generator) -> dict[str, Callable[[np.ndarray], np.ndarray]]:
    def beneath(clip: np.ndarray, other: np.ndarray, decibels: float) -> np.ndarray:
        return clip + other * clip.std() / (other.std() + 1e-9) * 10 ** (-decibels / 20)

    def reverberate(clip: np.ndarray) -> np.ndarray:
        tail = rng.normal(size=int(0.8 * SPEECH_RATE)) * np.logspace(0, -3, int(0.8 * SPEECH_RATE))
        return clip + 0.7 * signal.fftconvolve(clip, tail / np.linalg.norm(tail))[: len(clip)]

    def compress(clip: np.ndarray) -> np.ndarray:
        """Four to one over the top 25 dB, within 50 ms, as a broadcast chain might."""
        level = np.sqrt(np.abs(ndimage.uniform_filter1d(clip**2, SPEECH_RATE // 20)))
        squeezed = clip * np.maximum(level, level.max() * 10 ** (-25 / 20)) ** -0.75
        return squeezed * clip.std() / squeezed.std()

    telephone = signal.butter(4, (300, 3400), "bandpass", fs=SPEECH_RATE, output="sos")
    return {
        "clean": lambda clip: clip,
        "noise": lambda clip: beneath(clip, signal.lfilter([1], [1, -0.9], rng.normal(size=len(clip))), 10),
        "reverb": reverberate,
        "narrow": lambda clip: signal.sosfilt(telephone, clip),
        "compressed": compress,
        "music": lambda clip: beneath(clip, np.resize(music[rng.integers(len(music))], len(clip)), 15),
        "faint": lambda clip: clip * 10 ** (-30 / 20),
    }


def cpu_seconds(work: Callable[[np.ndarray], object], clips: list[np.ndarray]) -> float:
    work(clips[0])
    start = time.process_time()
    for clip in clips:
        work(clip)
    return time.process_time() - start


def report_speed(name: str, clips: list[np.ndarray]) -> None:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        package = torch.jit.load(str(distribution("silero-vad").locate_file("silero_vad/data/silero_vad.jit")))
    blocks = list(decode.blocks(clips, BLOCK))[:10]
    duration_s = sum(map(len, blocks)) / SPEECH_RATE
    with torch.inference_mode():
        theirs = cpu_seconds(lambda block: package.audio_forward(torch.from_numpy(block)[None], SPEECH_RATE), blocks)
    ours, applause = (cpu_seconds(scorer, blocks) for scorer in (speech_scores, applause_scores))
    short = cpu_seconds(speech_scores, [block[: 2 * SPEECH_RATE] for block in blocks] * 10) / (10 * len(blocks))
    print(
        f"{name}: {duration_s / ours:,.0f}x real time (silero-vad package {duration_s / theirs:,.0f}x), "
        f"{1000 * short:.1f} ms for a 2 s clip; applause {duration_s / applause:,.0f}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("music", nargs="+", type=Path, help="music and singing; the first is also put beneath speech")
    parser.add_argument("--speech", nargs="+", type=Path, required=True)
    parser.add_argument("--applause", type=Path)
    arguments = parser.parse_args()
    torch.set_num_threads(1)

    print("Music marked as speech, % of time: naghma (Silero VAD alone)")
    for folder in arguments.music:
        clips = list(read(folder))
        # Joined, clips too short to be speech or applause on their own become one long solo.
        forms = {"as files": clips, "joined": [np.concatenate(clips)[: 20 * BLOCK]]}
        cells = (
            f"{name} {marked(form, speech_scores):.2f} ({marked(form, silero_alone):.2f}), claps {applause_s(form)} s"
            for name, form in forms.items()
        )
        print(f"{folder.name}, {sum(map(len, clips)) / SPEECH_RATE:.0f} s:", *cells, sep="  ", flush=True)

    print("Speech found, % of time: naghma (Silero VAD alone)")
    music = list(read(arguments.music[0]))
    voices = {folder.name: read_speech(folder) for folder in arguments.speech}
    everything = [clip for clips in voices.values() for clip in clips]
    changes = conditions(music, np.random.default_rng(0))
    rows = voices | {
        f"all, {name}": [change(clip).astype(np.float32) for clip in everything] for name, change in changes.items()
    }
    for name, clips in rows.items():
        duration_s = sum(map(len, clips)) / SPEECH_RATE
        print(f"{name}, {duration_s:.0f} s: {marked(clips, speech_scores):.1f} ({marked(clips, silero_alone):.1f})")

    print(f"Announcements inside {arguments.music[0].name}")
    talk, tape = (np.concatenate([clip / clip.std() / 20 for clip in clips]) for clips in (everything, music))
    for seconds, beneath_db in product((4, 12), (np.inf, 15)):
        report_announcements(talk, tape, seconds, beneath_db)

    print(f"Speech marked as applause: {applause_s(everything)} s")
    if arguments.applause:
        print(
            "Applause found:",
            *(f"{applause_s([clip])} of {len(clip) / SPEECH_RATE:.1f} s;" for clip in read(arguments.applause)),
        )

    report_speed("music", music)
    report_speed("speech", everything)


if __name__ == "__main__":
    main()
