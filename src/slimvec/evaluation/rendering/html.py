"""Renders a report as one self-contained HTML page."""

import io
import warnings

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure
from rich.filesize import decimal

from slimvec.evaluation.rendering import charts, tables
from slimvec.evaluation.results import TuneResults


def render_html(report: TuneResults) -> str:
    """Render report.html. Every value is escaped: by Jinja, or by matplotlib within its SVG."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("slimvec.evaluation.rendering", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "render_svg": _render_svg,
        "format_bytes": decimal,
        "format_count": "{:,.0f}".format,
    }
    return environment.get_template("report.html").render(report=report, charts=charts, tables=tables)


def _render_svg(figure: Figure) -> Markup:
    """Return `figure` as an inline <svg> element."""
    buffer = io.StringIO()
    # Text is not converted to paths, so the browser can use fonts for scripts that matplotlib's fonts lack.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    document = buffer.getvalue()
    return Markup(document[document.index("<svg") :])
