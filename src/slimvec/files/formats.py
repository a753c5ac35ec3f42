"""The format and the compression that a file name specifies."""

from pathlib import Path
from typing import Literal

type Format = Literal["parquet", "arrow", "json", "csv", "npy", "npz", "fvecs", "fbin", "hdf5", "safetensors"]

BIN_DTYPES = {".fbin": "<f4", ".f16bin": "<f2", ".hbin": "<f2", ".u8bin": "u1", ".i8bin": "i1"}
VECS_DTYPES = {".fvecs": "<f4", ".bvecs": "u1"}
COMPRESSION_MODULES = {".gz": "gzip", ".zst": "compression.zstd", ".bz2": "bz2", ".xz": "lzma"}
_SUFFIXES_BY_FORMAT: dict[Format, tuple[str, ...]] = {
    "parquet": (".parquet", ".pq"),
    "arrow": (".arrow", ".feather", ".ipc"),
    "json": (".jsonl", ".ndjson", ".json"),
    "csv": (".csv", ".tsv", ".txt"),
    "npy": (".npy",),
    "npz": (".npz",),
    "fvecs": tuple(VECS_DTYPES),
    "fbin": tuple(BIN_DTYPES),
    "hdf5": (".hdf5", ".h5"),
    "safetensors": (".safetensors",),
}
FORMATS_BY_SUFFIX = {suffix: name for name, suffixes in _SUFFIXES_BY_FORMAT.items() for suffix in suffixes}


def get_format(path: Path) -> Format | None:
    """Return the format of `path`, or None if its suffix is unknown."""
    return FORMATS_BY_SUFFIX.get(get_format_suffix(path))


def get_format_suffix(path: Path) -> str:
    """Return the lower-case suffix that specifies the format: `.csv` for `x.CSV.gz`."""
    return _strip_compression_suffix(path).suffix.lower()


def strip_suffixes(path: Path) -> Path:
    """Return `path` without its format suffix and any later suffix: `x` for `x.csv.zip`."""
    stem = path
    while stem.suffix:
        if stem.suffix.lower() in FORMATS_BY_SUFFIX:
            return stem.with_suffix("")
        stem = stem.with_suffix("")
    return _strip_compression_suffix(path).with_suffix("")


def _strip_compression_suffix(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSION_MODULES else path
