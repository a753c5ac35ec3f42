"""Zeroes the unallocated region of a SQLite file's B-tree pages (https://sqlite.org/fileformat.html).

`PRAGMA secure_delete` zeroes deleted cells and freed pages. Rebalancing a B-tree, however, leaves copies of
moved cells between a page's cell pointers and its content. SQLite never reads that region, so zeroing it is
safe under concurrent readers, and when interrupted.
"""

import os
import struct

_BYTES_PER_READ = 1 << 20
_FILE_HEADER_BYTES = 100  # precedes the B-tree header of the first page
_CELL_POINTER_BYTES = 2
_PAGE_HEADER = struct.Struct(">BxxHH")  # page type, cell count, start of the cell content
_HEADER_BYTES_BY_PAGE_TYPE = {2: 12, 5: 12, 10: 8, 13: 8}  # interior and leaf pages of indexes and tables
# Other pages start with a big-endian page number, whose first byte is below every page type up to this count.
MAX_PAGE_COUNT = (min(_HEADER_BYTES_BY_PAGE_TYPE) << 24) - 1


def zero_unallocated_regions(descriptor: int, *, page_size: int, page_count: int) -> None:
    """Zero the regions that hold data. The caller excludes writers, and the WAL is empty."""
    file_size, zeros = page_size * page_count, bytes(page_size)
    for file_offset in range(0, file_size, _BYTES_PER_READ):
        pages = os.pread(descriptor, min(_BYTES_PER_READ, file_size - file_offset), file_offset)
        for page_start in range(0, len(pages), page_size):
            header_start = page_start if file_offset + page_start else _FILE_HEADER_BYTES
            page_type, cell_count, content_start = _PAGE_HEADER.unpack_from(pages, header_start)
            if page_type not in _HEADER_BYTES_BY_PAGE_TYPE or content_start > page_size:
                continue
            start = header_start + _HEADER_BYTES_BY_PAGE_TYPE[page_type] + _CELL_POINTER_BYTES * cell_count
            region = pages[start : page_start + (content_start or page_size)]
            if not zeros.startswith(region):
                os.pwrite(descriptor, zeros[: len(region)], file_offset + start)
    os.fsync(descriptor)
