"""Shrink a live collection step by step: python examples/qdrant/migrate.py URL COLLECTION

Deploy the drop-in client first. If the script is interrupted, run it again to resume.
"""

import sys

from qdrant_client import QdrantClient

import slimvec


def main(target: str | QdrantClient, collection: str) -> None:
    with slimvec.open(target, collection=collection) as docs:  # the API key is read from QDRANT_API_KEY
        dry_run_report = docs.shrink(dry_run=True)
        print(dry_run_report.verdict, *dry_run_report.notes, sep="\n")

        report = docs.shrink(recall=0.98, rows_per_second=5000)
        print(report.verdict)
        if not report.switched:
            return

        health = docs.check(repair=True)
        print("check:", health.status)
        if health.status == "drifted":
            docs.revert()
            return

        sizes = docs.finalize().sizes
        print(f"RAM: {report.before.ram:,} bytes before, {sum(size.ram for size in sizes.values()):,} now")


if __name__ == "__main__":
    main(*sys.argv[1:3])
