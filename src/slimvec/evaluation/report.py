"""`TuneReport`: the results of `tune`, with their conversions to JSON and HTML."""

import html
from dataclasses import dataclass
from typing import Any

from slimvec.errors import BackendError
from slimvec.evaluation.results import TuneResults
from slimvec.filesystem import parse_path
from slimvec.model.serialization import declare_json_keys, serialize_object
from slimvec.model.types import PathLike

_IFRAME_ATTRIBUTES = 'sandbox="" title="slimvec tuning report" style="width:100%;height:900px;border:0"'


@declare_json_keys(
    "verdict reason recommended source backend rows dim metric target k measured sample_rows baseline "
    "candidates detailed thresholds spectrum matryoshka fit_sizes comparison notes command",
    probes="test_query_count",
    labelled="labeled_query_count",
    cliff_shortlist="max_efficient_shortlist",
    cliff_bytes="min_efficient_code_bytes",
    worst="worst_queries",
)
@dataclass(frozen=True, repr=False)
class TuneReport(TuneResults):
    """What `slimvec.tune` returns. A notebook displays it as an HTML page.

    Attributes:
        verdict: The recommendation, in one sentence.
        reason: Why that is the recommendation.
        recommended: The results of the recommended recipe, or None if no recipe is recommended.
        candidates: The results of every recipe evaluated.
        baseline: The results of exact search on the full vectors.
        notes: Warnings, such as a harmed slice or an estimated recall.
        command: The `slimvec shrink` command that builds `recommended`, if the source is a path or a URL.

    `TuneResults` declares these and the other fields.
    """

    def to_dict(self) -> dict[str, Any]:
        """Return the report as JSON-serializable data, as `slimvec tune --json` prints it."""
        return {**serialize_object(self), "detailed": self.detailed.name}

    def to_html(self) -> str:
        """Return one self-contained HTML page, which needs no network access."""
        from slimvec.evaluation.rendering.html import render_html  # loads matplotlib, which is slow

        return render_html(self)

    def save(self, path: PathLike) -> None:
        """Write the HTML page to the file `path`. Raise `BackendError` if it cannot be written."""
        page = self.to_html()
        try:
            parse_path("path", path).write_text(page, encoding="utf-8", errors="backslashreplace")
        except OSError as error:
            raise BackendError(f"cannot write the report to {path}: {error.strerror}") from error

    def __repr__(self) -> str:
        return f"<TuneReport of {len(self.candidates)} candidates: {self.verdict}>"

    def _repr_html_(self) -> str:
        # An iframe isolates the page's styles from the notebook's.
        return f'<iframe {_IFRAME_ATTRIBUTES} srcdoc="{html.escape(self.to_html())}"></iframe>'
