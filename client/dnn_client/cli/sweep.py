import re
import shlex
import sys
import tomllib
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from dnn.data.reading import Reading
from dnn.errors import InvalidSetting, quoted
from dnn_client.cli import flags
from dnn_client.cli.following import follow
from dnn_client.cli.groups import AsJson, with_flags
from dnn_client.cli.leaderboard import as_flags
from dnn_client.cli.terminal import terminal_of
from dnn_client.cli.train import Detach, File, RequestId, ValidationFile, leave
from dnn_client.client import Client

# Not for the `dnn train` command that repeats the winner. The token is not ours to print.
DROPPED = ("--trials", "--time", "--space", "--request-id", "--token")


@with_flags(settings=flags.sweep_settings, reading=flags.training_data, client=flags.connection)
def sweep(
    client: Client,
    settings: dict[str, Any],
    reading: Reading,
    file: File,
    name: flags.Name,
    target: flags.Target = None,
    trials: Annotated[int | None, Option(min=1, help="How many settings to try.  [default: 30 without --time]")] = None,
    time: Annotated[
        list[str] | None,
        Option(metavar="90s|10m|2h|COLUMN", help="Stop after this long. Or, as in train, a column. May be repeated."),
    ] = None,
    space: Annotated[
        Path | None, Option(metavar="FILE.toml", help="What to vary, in place of the default space.")
    ] = None,
    validation_file: ValidationFile = None,
    new_schema: flags.NewSchema = False,
    request_id: RequestId = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Trial 1 has the default settings, and wins unless another beats it by more than its standard error.
    A setting that you give is the same in every trial.
    """
    lengths = [value for value in time or () if _is_length(value)]
    if columns := [value for value in time or () if not _is_length(value)]:
        settings["time"] = columns[-1]
    job = client.sweep(
        name,
        file,
        target=target,
        trials=trials,
        seconds=_seconds(lengths[-1]) if lengths else None,
        space=_read_space(space) if space else None,
        validation_data=validation_file,
        new_schema=new_schema,
        request_id=request_id,
        reading=reading,
        **settings,
    )
    if detach:
        leave(job, client, as_json)
        return
    terminal = terminal_of(client.reporter)
    follow(job, terminal, as_json)
    won = job.trials()[job.wait().trial]
    terminal.say("to repeat it: " + shlex.join(["dnn", "train", *_training_arguments(), *as_flags(won.settings)]))


def _training_arguments() -> list[str]:
    kept, words = [], iter(sys.argv[sys.argv.index("sweep") + 1 :])
    for word in words:
        name, equals, value = word.partition("=")
        if name not in DROPPED:
            kept.append(word)
            continue
        value = value if equals else next(words, "")
        if name == "--time" and not _is_length(value):
            kept += [name, value]
    return kept


def _is_length(text: str) -> bool:
    return bool(re.match("[-.0-9]", text))


def _seconds(text: str) -> float:
    if not (match := re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)([smh]?)", text)) or not float(match[1]):
        raise InvalidSetting(f"--time takes a length such as 90s, 10m or 2h, got {quoted(text)}")
    return float(match[1]) * {"m": 60, "h": 3600}.get(match[2], 1)


def _read_space(path: Path) -> dict[str, Any]:
    try:
        space = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise InvalidSetting(f"{path} is not valid TOML in UTF-8: {error}") from None
    if not space:
        raise InvalidSetting(f"{path} names no setting to vary")
    return {name.replace("-", "_"): dimension for name, dimension in space.items()}
