"""Lets commands share a group of flags, and take the one value that the group makes."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def with_flags(**groups: Callable[..., Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Each keyword is a parameter of the command, and a function whose own parameters are flags."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        flags = {name: signature(build).parameters for name, build in groups.items()}

        def run(**given: Any) -> None:
            with ExitStack() as stack:
                for name, build in groups.items():
                    value = build(**{flag: given.pop(flag) for flag in flags[name]})
                    given[name] = stack.enter_context(value) if isinstance(value, AbstractContextManager) else value
                command(**given)

        own = [parameter for name, parameter in signature(command).parameters.items() if name not in groups]
        run.__doc__ = command.__doc__
        return declare(run, [*own, *(parameter for group in flags.values() for parameter in group.values())])

    return decorate


def declare(function: Callable[..., Any], parameters: list[Parameter]) -> Callable[..., Any]:
    """Gives a function of **keywords the signature that typer reads."""
    parameters = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in parameters]
    vars(function)["__signature__"] = Signature(parameters)
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return function
