"""The `slimvec status` command, whose output the lifecycle commands also print."""

from slimvec.cli.collection_options import CollectionOptions
from slimvec.cli.output import format_bytes, print_json, print_lines, print_table
from slimvec.cli.parameters import JsonOption, TargetArgument
from slimvec.model.reports import Size, Status
from slimvec.model.version import Version


def run_status_command(
    collection_options: CollectionOptions, target: TargetArgument, as_json: JsonOption = False
) -> None:
    """Show the versions, their plans and their sizes.

    \b
    Example:
      slimvec status store
    """
    with collection_options.open_collection(target, read_only=True) as collection:
        print_status(collection.status(), as_json=as_json)


def print_status(status: Status, *, as_json: bool) -> None:
    """Print a summary line and a table of the versions, or one JSON object."""
    if as_json:
        print_json(status.to_dict())
        return
    shape = f"{status.rows:,} rows of {status.dim} dimensions"
    print_lines(f"{shape}, {status.metric}, on {status.backend}: {_describe_stage(status)}.")
    if step := status.unfinished_step:
        print_lines(f"`slimvec {step}` has not finished. If it is no longer running, run it again.")
    rows = [("full vectors", "", "", *_format_size(status.sizes["original"]))]
    versions = {"active": status.active, "previous": status.previous, "pending": status.pending}
    for role, version in versions.items():
        if version:
            size = status.sizes[version.name]
            rows.append((role, version.recipe, _describe_plan(version), *_format_size(size)))
    print_table(("Version", "Recipe", "Plan", "RAM", "Disk"), rows)


def _describe_stage(status: Status) -> str:
    if not status.shrunk:
        return "not shrunk"
    return "shrunk and finalized" if status.finalized else "shrunk"


def _describe_plan(version: Version) -> str:
    if (plan := version.plan) is None:
        return "not verified" if version.phase == "ready" else f"in phase {version.phase}; shrink resumes it"
    basis = "measured" if plan.measured else "estimated"
    recall = f"recall@{plan.k} {plan.recall:.4f} {basis} with {plan.probes:,} queries"
    return f"shortlist {plan.shortlist} for {plan.rows:,} rows, {recall}"


def _format_size(size: Size) -> tuple[str, str]:
    return format_bytes(size.ram), format_bytes(size.disk)
