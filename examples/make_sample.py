"""Generate the bundled sample: WordNet definitions and example sentences, embedded by all-MiniLM-L6-v2.

pip install huggingface-hub onnxruntime "tokenizers>=1"
python examples/make_sample.py /usr/share/wordnet
"""

import argparse
import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MODEL_NAME = "Xenova/all-MiniLM-L6-v2"  # the ONNX export of sentence-transformers/all-MiniLM-L6-v2
DOCUMENT_COUNT = 10_000
QUERY_COUNT = 1_000
MIN_SPACES_PER_QUERY = 3
BATCH_SIZE = 32


class Synset(NamedTuple):
    """A WordNet set of synonyms."""

    id: str
    words: list[str]
    definition: str
    examples: list[str]


def parse_synset(line: str, part_of_speech: str) -> Synset:
    """Parse one line of a WordNet `data.*` file."""
    header, _, gloss = line.partition(" | ")
    offset, _, _, hex_word_count, *fields = header.split()
    lemmas = fields[: 2 * int(hex_word_count, 16) : 2]  # each is followed by a lexical id
    words = [re.sub(r"\(\w+\)$", "", lemma).replace("_", " ") for lemma in lemmas]
    definition = gloss.partition('"')[0].strip(" ;:")
    return Synset(f"{part_of_speech}-{offset}", words, definition, re.findall(r'"([^"]+)"', gloss))


def read_synsets(directory: Path) -> Iterator[Synset]:
    """Read the `data.*` files of a WordNet 3.0 dictionary."""
    for part_of_speech in ("noun", "verb", "adj", "adv"):
        for line in (directory / f"data.{part_of_speech}").read_text(encoding="utf-8").splitlines():
            if not line.startswith(" "):  # indented lines are the license notice
                yield parse_synset(line, part_of_speech)


def embed_texts(
    texts: Sequence[str], model_name: str, *, pooling: str = "mean", max_tokens: int = 256
) -> NDArray[np.float32]:
    """Return unit-norm embeddings (n, D) from a Hugging Face model that has an ONNX export."""
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Padding, Tokenizer, Truncation

    session = InferenceSession(hf_hub_download(model_name, "onnx/model.onnx"))
    input_names = [model_input.name for model_input in session.get_inputs()]
    tokenizer = Tokenizer.from_file(hf_hub_download(model_name, "tokenizer.json"))
    tokenizer.truncation, tokenizer.padding = Truncation(max_length=max_tokens), Padding()
    encoder = tokenizer.compile()
    order = np.argsort([len(text) for text in texts], kind="stable")  # similar lengths minimize padding
    batches = []
    for start in range(0, len(texts), BATCH_SIZE):
        encodings = encoder.encode_batch([texts[index] for index in order[start : start + BATCH_SIZE]])
        mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
        inputs = {
            "input_ids": np.array([encoding.ids for encoding in encodings], np.int64),
            "attention_mask": mask,
            "token_type_ids": np.zeros_like(mask),
        }
        hidden_states = session.run(None, {name: inputs[name] for name in input_names})[0]
        if pooling == "cls":
            batches.append(hidden_states[:, 0].copy())
        else:
            batches.append(hidden_states.sum(axis=1, where=mask[:, :, None] > 0))
    vectors: NDArray[np.float32] = np.concatenate(batches)[np.argsort(order)]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


def save_embeddings(path: Path, texts_by_id: dict[str, str]) -> None:
    """Embed the texts and save them as int8. Each row has its own scale, which cosine similarity ignores."""
    vectors = embed_texts(list(texts_by_id.values()), MODEL_NAME)
    row_scales = np.iinfo(np.int8).max / np.abs(vectors).max(axis=1, keepdims=True)
    quantized = np.rint(vectors * row_scales).astype(np.int8)
    np.savez_compressed(path, ids=np.array(list(texts_by_id)), vectors=quantized)


def main() -> None:
    """Write the files in `sample/`, next to this script."""
    parser = argparse.ArgumentParser(description="Generate the bundled sample.")
    parser.add_argument("wordnet_directory", type=Path, help="a WordNet 3.0 dictionary")
    synsets = [synset for synset in read_synsets(parser.parse_args().wordnet_directory) if synset.definition]
    random.Random(0).shuffle(synsets)
    synset_by_headword = {synset.words[0]: synset for synset in synsets}
    sampled_synsets = random.Random(0).sample(list(synset_by_headword.values()), DOCUMENT_COUNT)
    documents = {synset.words[0]: f"{synset.words[0]}: {synset.definition}" for synset in sampled_synsets}

    first_examples = [text for synset in sampled_synsets for text in synset.examples[:1]]
    other_examples = [text for synset in sampled_synsets for text in synset.examples[1:]]
    unique_examples = dict.fromkeys(first_examples + other_examples)
    sentences = [text for text in unique_examples if text.count(" ") >= MIN_SPACES_PER_QUERY]

    output_directory = Path(__file__).parent / "sample"
    save_embeddings(output_directory / "docs.npz", documents)
    save_embeddings(output_directory / "queries.npz", {text: text for text in sentences[:QUERY_COUNT]})
    save_embeddings(output_directory / "unseen.npz", {text: text for text in sentences[QUERY_COUNT:]})


if __name__ == "__main__":
    main()
