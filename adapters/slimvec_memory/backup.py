"""Copies a store consistently while other threads and processes write."""

import errno
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import numpy as np

from slimvec.errors import BackendError, InputError
from slimvec.filesystem import write_atomically
from slimvec.model.arrays import Int64Array
from slimvec.model.rows import get_batch_size
from slimvec_memory.erasure import erase_removed_rows
from slimvec_memory.storage import records
from slimvec_memory.storage.catalog import read_metadata
from slimvec_memory.storage.directory import (
    DATABASE_FILE,
    DATABASE_FILE_MODE,
    VECTORS_FILE,
    StoreDirectory,
    get_codes_file_name,
    resolve_directory_path,
)
from slimvec_memory.storage.slots import FileSlots, Slots
from slimvec_memory.store import Store


def write_backup(store: Store, path: Path) -> None:
    """Copy `store` atomically to `path`, which must be absent or an empty directory."""
    path = resolve_directory_path("path", path)
    exists_error = InputError(f"the backup path {path} already exists; expected a new or empty directory")
    try:
        if path.is_symlink() or (path.exists() and (not path.is_dir() or any(path.iterdir()))):
            raise exists_error
        with write_atomically(path) as temporary_path:
            temporary_path.mkdir(parents=True)
            _copy_files(store, temporary_path)
            with closing(Store(temporary_path, None, store.metric)) as copy:
                erase_removed_rows(copy, vacuum=True)
            if store.directory:
                _copy_permissions(store.directory.path, temporary_path)
    except OSError as error:
        if error.errno == errno.ENOTEMPTY:  # another process wrote there meanwhile
            raise exists_error from error
        raise BackendError(f"cannot write the backup {path}: {error.strerror}") from error


def _copy_files(store: Store, path: Path) -> None:
    catalog, batch_size = store.catalog, get_batch_size(store.dim)
    initial_metadata = catalog.load_metadata()
    if store.directory:
        store.directory.verify_files()
        path.chmod(stat.S_IRWXU)  # until the copy has the source's permissions
    (path / DATABASE_FILE).touch(DATABASE_FILE_MODE)
    directory = StoreDirectory(path)
    vectors = FileSlots(directory, VECTORS_FILE, records.get_record_size(store.dim), durable=True)
    # A row's record never changes, so writers wait only while the rows written since are copied again.
    _copy_records(store.vectors, vectors, np.arange(initial_metadata.slot_count), batch_size)
    with catalog.exclude_writers() as db:
        all_slots = np.arange(read_metadata(db).slot_count)
        written_rows = db.execute(
            "SELECT slot FROM rows WHERE generation > ?", (initial_metadata.generation,)
        )
        written_slots = np.array([slot for (slot,) in written_rows], np.int64)
        changed_slots = np.union1d(written_slots, all_slots[initial_metadata.slot_count :])
        _copy_records(store.vectors, vectors, changed_slots, batch_size)
        for name, codes in store.load_all_codes(db).items():
            target = FileSlots(directory, get_codes_file_name(name), codes.record_size, durable=True)
            _copy_records(codes.file, target, all_slots, batch_size)
        with closing(sqlite3.connect(path / DATABASE_FILE)) as target_database:
            catalog.copy_database(target_database)


def _copy_permissions(source: Path, target: Path) -> None:
    for file in target.iterdir():
        original = source / file.name
        shutil.copymode(original if original.exists() else source / DATABASE_FILE, file)
    shutil.copymode(source, target)


def _copy_records(source: Slots, target: Slots, slots: Int64Array, batch_size: int) -> None:
    for start in range(0, len(slots), batch_size):
        batch = slots[start : start + batch_size]
        target.write(batch, source.read(batch))
