"""Pretrained encoders in miniature, with random weights."""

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
