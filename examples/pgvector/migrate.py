"""Shrink a live table: python migrate.py postgresql://… docs"""

import sys

import slimvec


def main(url: str, table: str) -> None:
    with slimvec.open(url, table=table) as docs:
        preview = docs.shrink(dry_run=True)
        print(preview.verdict, preview.after)
        report = docs.shrink(rows_per_second=20_000)
        print(report.verdict)
        if report.switched:
            # This frees the old index's RAM. It raises StateError while a reader uses that index.
            print(docs.finalize().sizes)


if __name__ == "__main__":
    main(*sys.argv[1:])
