"""Tune the bundled sample, and write the HTML report and its main chart to a directory.

Usage: python examples/tune_report.py [OUTPUT_DIRECTORY]
"""

import sys
from pathlib import Path

import numpy as np

import slimvec
from slimvec.evaluation.rendering.charts import plot_quality_by_size

sample_directory = Path(__file__).parent / "sample"
output_directory = Path(sys.argv[1] if len(sys.argv) > 1 else ".")

# The id of each sample query is its text.
query_ids = np.load(sample_directory / "queries.npz")["ids"].tolist()
slices = {
    "up to five words": [text for text in query_ids if len(text.split()) <= 5],
    "six words or more": [text for text in query_ids if len(text.split()) > 5],
}

report = slimvec.tune(sample_directory / "docs.npz", sample_directory / "queries.npz", slices=slices)
report.save(output_directory / "report.html")
plot_quality_by_size(report).savefig(output_directory / "report.png", dpi=110)
print(report.verdict, report.reason, f"Wrote {output_directory / 'report.html'}.", sep="\n")
