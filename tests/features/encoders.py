"""Pretrained encoders in miniature, with random weights."""

import struct

import numpy as np
import torch
import transformers


def tiny_whisper(positions=1500):
    torch.manual_seed(0)
    sizes = {"encoder_layers": 3, "encoder_attention_heads": 2, "encoder_ffn_dim": 32, "d_model": 16, "init_std": 0.2}
    decoder = {"decoder_layers": 1, "decoder_attention_heads": 2, "decoder_ffn_dim": 8, "vocab_size": 8}
    tokens = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"], 0)
    config = transformers.WhisperConfig(max_source_positions=positions, **sizes, **decoder, **tokens)
    return transformers.WhisperModel(config).eval()


def tiny_wav2vec2():
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.Wav2Vec2Config(conv_dim=[8] * 7, num_conv_pos_embedding_groups=2, **sizes)
    return transformers.Wav2Vec2Model(config).eval()


def tiny_ast():
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    return transformers.ASTForAudioClassification(transformers.ASTConfig(initializer_range=0.2, **sizes)).eval()


def tiny_clap(*, fusion):
    torch.manual_seed(0)
    text = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8, "vocab_size": 8}
    audio = {"patch_embeds_hidden_size": 8, "hidden_size": 64, "depths": [1] * 4, "num_attention_heads": [1] * 4}
    config = transformers.ClapConfig(text_config=text, audio_config=audio | {"enable_fusion": fusion}, projection_dim=6)
    return transformers.ClapModel(config).eval()


def tiny_musicnn(seed=0):
    """Tensors under musicnn's names. Some scales are negative and one filter in a layer is zero, as published."""
    rng, tensors = np.random.default_rng(seed), {}

    def add(layer, number, **arrays):
        scope = f"{layer}_{number}" if number else layer
        tensors.update({f"{scope}/{name}": array.astype(np.float32) for name, array in arrays.items()})

    kernels = [(7, 38), (7, 67), (128, 1), (64, 1), (32, 1), (7, 20), (7, 4), (7, 4)]
    for number, shape in enumerate(kernels):
        kernel = rng.normal(size=(*shape, 1, 4)) / np.sqrt(np.prod(shape)) * [1, 1, 0, 1]
        add("conv2d", number, kernel=kernel, bias=rng.normal(size=4))
    for number, size in enumerate([1, *[4] * 8, 64]):
        gamma, beta, mean = rng.normal(size=(3, size))
        variance = rng.uniform(0.5, 2, size)
        add("batch_normalization", number, gamma=gamma, beta=beta, moving_mean=mean, moving_variance=variance)
    add("dense", 0, kernel=rng.normal(size=(64, 5)) / 8, bias=rng.normal(size=5))
    return tensors


def write_checkpoint(folder, tensors):
    """Write `tensors` in TensorFlow's format, with checksums of zero."""

    def varint(number):
        return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)

    def nested(message):
        return b"\x12" + varint(len(message)) + message

    def block(entries):
        body, last = b"", b""
        for key, value in entries:
            shared = max(size for size in range(len(key) + 1) if last.startswith(key[:size]))
            body, last = (
                body + varint(shared) + varint(len(key) - shared) + varint(len(value)) + key[shared:] + value,
                key,
            )
        return body + struct.pack("<II", 0, 1)

    def append(content):
        handle = varint(len(index)) + varint(len(content))
        index.extend(content + bytes(5))
        return handle

    entries, data, index = [(b"", b"\x08\x01")], b"", bytearray()
    for name, array in sorted(tensors.items()):
        shape = nested(b"".join(nested(b"\x08" + varint(size)) for size in array.shape))
        entries.append((name.encode(), b"\x08\x01" + shape + b"\x20" + varint(len(data)) + b"\x35" + bytes(4)))
        data += array.tobytes()
    blocks = [(b"a", append(block(entries[:9]))), (b"z", append(block(entries[9:])))]
    footer = append(block([])) + append(block(blocks))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ".index").write_bytes(index + footer.ljust(40, b"\0") + struct.pack("<Q", 0xDB4775248B80FB57))
    (folder / ".data-00000-of-00001").write_bytes(data)
    return folder
