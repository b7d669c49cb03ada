"""Groups of flags: made from declared options, shared between commands, and shown under their own headings."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import Field
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from dnn.options import flag

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
# What typer reads for the types that it has no flag for.
FLAG_TYPES: dict[Any, Any] = {tuple[int, ...]: str, Sequence[str]: list[str]}


class GroupedCommand(TyperCommand):
    """Typer has headings only with rich, whose import would double the time of `--help`."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            heading = getattr(parameter, "rich_help_panel", None) or f"{parameter.param_type_name.capitalize()}s"
            sections.setdefault(heading, []).extend(filter(None, [parameter.get_help_record(ctx)]))
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)


def flag_of(option: Field[Any], default: Any, variable: str | None = None) -> Parameter:
    """Of a field that `dnn.options.declared` made. With the default None, a switch can also be turned off."""
    about, name = option.metadata["help"], flag(option.name)
    if default is None and option.type in (bool, bool | None):
        name += "/" + flag(about.opposite or f"no_{option.name}")
    details = typer.Option(
        name,
        envvar=variable,
        help=about.text,
        metavar=about.metavar,
        show_default=default not in ("", None),
        rich_help_panel=about.group,
    )
    return parameter(option.name, FLAG_TYPES.get(option.type, option.type), details, default)


def parameter(name: str, value_type: Any, details: Any, default: Any) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[value_type, details])


def group(build: Callable[..., Any], parameters: Sequence[Parameter]) -> Callable[..., Any]:
    """A function with these flags, which calls `build` with those that have a value."""

    def call(**given: Any) -> Any:
        return build(**{name: value for name, value in given.items() if value is not None})

    return _declare(call, parameters)


def with_flags(**groups: Callable[..., Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Each keyword is a parameter of the command, and a function whose own parameters are flags."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        flags = {name: signature(build).parameters for name, build in groups.items()}

        def run(**given: Any) -> None:
            with ExitStack() as stack:
                for name, build in groups.items():
                    value = build(**{each: given.pop(each) for each in flags[name]})
                    given[name] = stack.enter_context(value) if isinstance(value, AbstractContextManager) else value
                command(**given)

        own = [each for name, each in signature(command).parameters.items() if name not in groups]
        run.__doc__ = command.__doc__
        return _declare(run, [*own, *(each for shared in flags.values() for each in shared.values())])

    return decorate


def _declare(function: Callable[..., Any], parameters: Sequence[Parameter]) -> Callable[..., Any]:
    """Gives a function of **keywords the signature that typer reads."""
    vars(function)["__signature__"] = Signature([each.replace(kind=Parameter.KEYWORD_ONLY) for each in parameters])
    function.__annotations__ = {each.name: each.annotation for each in parameters}
    return function
