"""Small sounds of known kinds, and files of them in any format."""

import av
import numpy as np

from naghma.datasets.demo import bank
from naghma.datasets.demo.playing import play_applause

RATE = 16_000
KINDS = ("bell", "drum", "reed")


def tone(hz, seconds=1.0, *, rate=RATE, partials=(1,)):
    time_s = np.arange(round(seconds * rate)) / rate
    return (0.2 * sum(np.sin(2 * np.pi * hz * ratio * time_s) / ratio for ratio in partials)).astype(np.float32)


def play(kind, seconds, seed):
    """Three kinds that any working method tells apart, each a little different with every `seed`."""
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    time_s, hz = np.arange(round(seconds * RATE)) / RATE, 2 ** rng.uniform(-0.15, 0.15)
    noise = rng.normal(0, 1, len(time_s))
    sound = {
        "bell": lambda: tone(1500 * hz, seconds, partials=(1, 2.76, 4.1)) * np.exp(-4 * (time_s % 0.5)),
        "drum": lambda: 0.2 * noise * np.exp(-30 * (time_s % 0.25)),
        "reed": lambda: tone(180 * hz, seconds, partials=range(1, 12, 2)),
    }[kind]()
    return (rng.uniform(0.5, 1) * sound + 2e-4 * noise).astype(np.float32)


def talk(seconds, seed=0):
    """Real speech."""
    said = np.concatenate(bank.sentences())
    return 0.5 * np.roll(said, -seed * 2 * RATE)[: round(seconds * RATE)]


def applause(seconds, *, people=40, seed=0):
    return play_applause(seconds, np.random.default_rng(seed), people=people)


def write(path, samples, *, codec="pcm_s16le", rate=RATE, picture=False, start_s=0, **container_options):
    """Encode (samples,) or (channels, samples) floats. `picture` puts a video track before the sound."""
    path.parent.mkdir(parents=True, exist_ok=True)
    channels = np.atleast_2d(np.asarray(samples, np.float32))
    layout = {1: "mono", 2: "stereo", 4: "quad", 6: "5.1"}[len(channels)]
    with path.open("wb") as file, av.open(file, "w", container_options=container_options) as container:
        video = container.add_stream("mpeg4", 1, width=16, height=16) if picture else None
        track = container.add_stream(codec, rate, layout=layout)
        if codec == "libmp3lame":
            track.codec_context.qscale, track.codec_context.global_quality = True, 4 * 118
        if video:
            container.mux(video.encode(av.VideoFrame(16, 16, "yuv420p")) + video.encode())
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(channels), "fltp", layout)
        frame.sample_rate, frame.pts = rate, start_s * rate
        container.mux(track.encode(frame) + track.encode())
    return path


def write_tracks(path, tracks):
    """A file with a track for each array of (channels, samples) floats."""
    with av.open(path, "w") as container:
        streams = [container.add_stream("pcm_s16le", RATE, layout=("mono", "stereo")[len(one) - 1]) for one in tracks]
        for stream, channels in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(np.array(channels, np.float32), "fltp", stream.layout)
            frame.sample_rate, frame.pts = RATE, 0
            container.mux(stream.encode(frame) + stream.encode())
    return path
