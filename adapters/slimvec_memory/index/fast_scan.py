"""FAISS's fast-scan block layout. FAISS's Python API packs finished codes only one call per code."""

import math
from functools import cache

import faiss
import numpy as np

from slimvec.errors import BackendError
from slimvec.model.arrays import Uint8Array

CODES_PER_BLOCK = 32
BITS_PER_SUBSPACE = 4
SUBSPACES_PER_BYTE = 2

_LOW_NIBBLE = 0x0F
_HIGH_NIBBLE = 0xF0
_SAMPLE_CODE_COUNT = CODES_PER_BLOCK + 5  # a full block and a padded one


def pack_blocks(codes: Uint8Array) -> Uint8Array:
    """Interleave (n, code size) codes into zero-padded blocks: (block count × code size, 32)."""
    code_count, code_size = codes.shape
    padded = np.zeros((math.ceil(code_count / CODES_PER_BLOCK) * CODES_PER_BLOCK, code_size), np.uint8)
    padded[:code_count] = codes
    # Codes i and i + 16 of a block share a byte, and each half is in the order 0, 8, 1, 9, …, 7, 15.
    halves = padded.reshape(-1, 2, 2, 8, code_size).transpose(1, 0, 4, 3, 2)
    first_half, second_half = halves.reshape(2, -1, CODES_PER_BLOCK // 2)
    even_subspaces = (first_half & _LOW_NIBBLE) | (second_half << BITS_PER_SUBSPACE)
    odd_subspaces = (first_half >> BITS_PER_SUBSPACE) | (second_half & _HIGH_NIBBLE)
    return np.concatenate([even_subspaces, odd_subspaces], axis=1)


@cache
def verify_block_layout(code_size: int) -> None:
    """Raise `BackendError` unless `pack_blocks` agrees with the installed FAISS, for both index types."""
    subspace_count = dimension = SUBSPACES_PER_BYTE * code_size
    codes = np.random.default_rng(0).integers(256, size=(_SAMPLE_CODE_COUNT, code_size), dtype=np.uint8)
    packed = pack_blocks(codes).tobytes()
    for index in (
        faiss.IndexPQFastScan(dimension, subspace_count, BITS_PER_SUBSPACE),
        faiss.IndexIVFPQFastScan(
            faiss.IndexFlatL2(dimension), dimension, 1, subspace_count, BITS_PER_SUBSPACE
        ),
    ):
        if _pack_with_faiss(index.get_CodePacker(), codes) != packed:
            raise BackendError(
                f"faiss {faiss.__version__} has a different block layout for {type(index).__name__} than "
                "slimvec writes, so searches would be wrong; upgrade slimvec, or install an earlier faiss-cpu"
            )


def _pack_with_faiss(packer: faiss.CodePacker, codes: Uint8Array) -> bytes:
    blocks = np.zeros((math.ceil(len(codes) / packer.nvec), packer.block_size), np.uint8)
    for index, code in enumerate(codes):
        packer.pack_1(code, index, blocks)
    return blocks.tobytes()
