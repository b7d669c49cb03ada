"""`dnn models list`"""

from datetime import UTC, datetime
from typing import Annotated

from typer import Argument

from dnn.errors import counted
from dnn_client.cli import flags
from dnn_client.cli.groups import AsJson, with_flags
from dnn_client.cli.output import format_metric, label, ranges, show, show_table, tell, to_json
from dnn_client.client import Client
from dnn_client.results import ModelVersions, VersionSummary

SCORES = ("loss", "accuracy", "rmse", "auc")
UNITS = {"day": 86400, "hour": 3600, "minute": 60}


@with_flags(client=flags.connection)
def list_models(
    client: Client,
    name: Annotated[str | None, Argument(metavar="[NAME]", help="List this name's versions.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the names or one name's versions, with their validation scores."""
    versions, names = (client.list_versions(name), []) if name else ([], client.list_models())
    if as_json:
        show(to_json(versions or names))
    elif versions:
        _show_versions(versions[::-1])
    elif names:
        show_table([("name", "versions", "aliases", "task", "newest score", "age"), *map(_name_row, names)])
    else:
        tell("there are no models yet: `dnn train` makes one")


def _name_row(model: ModelVersions) -> tuple[str, ...]:
    aliases = ", ".join(f"{alias}={version or 'damaged'}" for alias, version in model.aliases.items())
    scores = _scores(model.newest)
    score = ", ".join(f"{label(name)} {value}" for name, value in scores.items() if name != "loss")
    return model.name, ranges(model.versions), aliases, model.newest.task or "damaged", score, _age(model.newest)


def _show_versions(versions: list[VersionSummary]) -> None:
    rows = [
        {
            "version": str(each.version),
            "aliases": ", ".join(each.aliases),
            **{label(name): _scores(each).get(name, "") for name in SCORES},
            "threshold": ", ".join(f"{at:.4g}" for at in each.thresholds),
            "rows": f"{each.rows:,}" if each.task else "damaged",
            "from": each.parent,
            "age": _age(each),
        }
        for each in versions
    ]
    used = [name for name in rows[0] if any(row[name] for row in rows)]
    show_table([used, *([row[name] for name in used] for row in rows)])


def _scores(version: VersionSummary) -> dict[str, str]:
    found = {name: version.metrics.get(f"validation_{name}") for name in SCORES}
    return {name: format_metric(name, value) for name, value in found.items() if value is not None}


def _age(version: VersionSummary) -> str:
    if not (version.created and version.created.timestamp()):
        return ""
    seconds = (datetime.now(UTC) - version.created).total_seconds()
    return next((counted(int(seconds // size), unit) for unit, size in UNITS.items() if seconds >= size), "just now")
