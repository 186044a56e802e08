"""Download a SmolLM2 model from Hugging Face and write it as an 8-bit GGUF file.

Usage: python convert.py REPOSITORY OUTPUT.gguf

conda-forge's llama.cpp ships no converter for these weights. This one knows SmolLM2 only.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import safetensors
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Weights = NDArray[np.float32]
QUANTISATION = gguf.GGMLQuantizationType.Q8_0


def download_json(repository: str, name: str) -> Any:
    return json.loads(Path(hf_hub_download(repository, name)).read_bytes())


def add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)


def add_tokenizer(
    writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]
) -> None:
    id_of: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(id_of, key=id_of.__getitem__)
    control = {added["content"] for added in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in control else gguf.TokenType.NORMAL for token in tokens]
    )
    # A merge is saved as "a b" or as ["a", "b"], depending on the version of `tokenizers`.
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def as_float32(name: str, tensor: dict[str, Any]) -> Weights:
    if tensor["dtype"] != "BF16":
        raise SystemExit(f"{name} is {tensor['dtype']}; this converter reads BF16 weights only")
    raw = np.frombuffer(tensor["data"], dtype=np.uint8)
    weights: Weights = gguf.quants.dequantize(raw, gguf.GGMLQuantizationType.BF16)
    return weights.reshape(tensor["shape"])


def interleave_rotary_halves(weights: Weights, heads: int) -> Weights:
    """Hugging Face keeps a head's two rotary halves apart; llama.cpp wants them row by row."""
    rows, columns = weights.shape
    halves = weights.reshape(heads, 2, rows // heads // 2, columns)
    return halves.transpose(0, 2, 1, 3).reshape(rows, columns)


def add_tensors(writer: gguf.GGUFWriter, config: dict[str, Any], checkpoint: Path) -> None:
    gguf_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    tensors = dict(safetensors.deserialize(checkpoint.read_bytes()))  # type: ignore[no-untyped-call]
    for name, tensor in sorted(tensors.items()):
        gguf_name = gguf_names.get_name(name, try_suffixes=[".weight"])
        if gguf_name is None:
            raise SystemExit(f"{name} is not a tensor of the Llama architecture")
        weights = as_float32(name, tensor)
        if name.endswith("q_proj.weight"):
            weights = interleave_rotary_halves(weights, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            weights = interleave_rotary_halves(weights, config["num_key_value_heads"])
        if weights.ndim == 1:  # llama.cpp needs the norms unquantised
            writer.add_tensor(gguf_name, weights)
        else:
            quantised = gguf.quants.quantize(weights, QUANTISATION)
            writer.add_tensor(gguf_name, quantised, raw_dtype=QUANTISATION)


def convert(repository: str, output: Path) -> None:
    config = download_json(repository, "config.json")
    # An interrupted conversion must not leave a file that looks finished.
    partial = output.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    writer.add_name(repository)
    add_architecture(writer, config)
    add_tokenizer(writer, config, download_json(repository, "tokenizer.json"))
    add_tensors(writer, config, Path(hf_hub_download(repository, "model.safetensors")))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write a SmolLM2 model as an 8-bit GGUF file.")
    parser.add_argument("repository", help="such as HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    convert(arguments.repository, arguments.output)
