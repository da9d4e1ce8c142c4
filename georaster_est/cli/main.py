"""The ``georaster-est`` command: each verb's signature, turned into arguments and flags."""

import gc
import inspect
import io
import json
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

import georaster_est
from georaster_est.cli.display import displaying
from georaster_est.cli.presenting import caption, presented
from georaster_est.core import progress
from georaster_est.core.errors import GeorasterError, redact
from georaster_est.core.spelling import Caller, called_by
from georaster_est.workflow import VERBS
from georaster_est.workflow.options import Parameter, description, parameters

BAD_INPUT = 2
INTERRUPTED = 130

_METAVARS = {
    "sources": "SOURCE",
    "column": "COL",
    "columns": "COLS",
    "crs": "CRS",
    "output": "PATH",
}


def main() -> None:
    # Dask runs a tile on each core already.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Compiling would colour messages that nobody sees, for a twentieth of its time.
    os.environ.setdefault("NUMBA_DISABLE_ERROR_MESSAGE_HIGHLIGHTING", "1")
    # Imports make many objects and no garbage.
    gc.set_threshold(100_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Redirected on Windows, it would be in a code page that may lack a name's characters.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    asked = [verb for verb in sys.argv[1:2] if verb in (*VERBS, "caption")]
    try:
        # Globs are left as typed, so that tiles are one source on Windows too.
        build_app(asked or VERBS)(prog_name="georaster-est", windows_expand_args=False)
    finally:
        # Exit is quicker when the collector does not visit everything that was imported.
        gc.freeze()


def build_app(verbs: Sequence[str] = VERBS) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_root)
    for name in verbs:
        verb = caption if name == "caption" else getattr(georaster_est, name)
        app.command(name, help=description(verb))(_command(verb))
    return app


def _show_version(asked: bool) -> None:
    if asked:
        print(f"georaster-est {georaster_est.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Field plots and rasters in, a validated map out. Start with: georaster-est demo"""


def _command(verb: Callable[..., Any]) -> Callable[..., None]:
    def command(
        context: typer.Context, as_json: bool, events: bool, labels: str | None, **options: Any
    ) -> None:
        sources = {name: context.get_parameter_source(name) for name in options}
        given = {name: options[name] for name, by in sources.items() if by and by.name != "DEFAULT"}
        caller = Caller("dialog", given, json.loads(labels)) if labels else Caller("command", given)
        with called_by(caller):
            _execute(verb, given, as_json=as_json, events=events)

    switches = {
        "as_json": typer.Option(False, "--json", help="Print the result as one JSON object."),
        "events": typer.Option(False, "--events", hidden=True),
    }
    declared = [(each.name, value_type(each), declaration(each)) for each in parameters(verb)]
    declared += [(name, bool, switch) for name, switch in switches.items()]
    # From the QGIS plugin: what messages are to call each option, as JSON.
    declared.append(("labels", str, typer.Option(None, "--labels", hidden=True)))
    declared.append(("context", typer.Context, inspect.Parameter.empty))
    command.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind
            )
            for name, kind, default in declared
        ]
    )
    command.__annotations__ = {name: kind for name, kind, _ in declared}
    return command


def _execute(
    verb: Callable[..., Any], given: dict[str, Any], *, as_json: bool, events: bool
) -> None:
    try:
        with displaying(events=events), progress.collected_notes() as notes:
            result, shown = presented(verb, given) if events else (verb(**given), {})
    except GeorasterError as error:
        print(f"Error: {redact(str(error))}", file=sys.stderr)
        raise typer.Exit(BAD_INPUT) from None
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    if events:
        print(result, file=sys.stderr)
    if as_json:
        where = {"output": given["output"]} if "output" in given else {}
        print(json.dumps(where | result.summary() | shown | {"notes": notes}, allow_nan=False))
    else:
        print(result)


def value_type(parameter: Parameter) -> Any:
    if parameter.option.repeated:
        return list[str]
    first, *others = parameter.types
    simple = first in (bool, int, float) or get_origin(first) is Literal
    return first if simple and not others else str


def declaration(parameter: Parameter) -> Any:
    name, option, _, default, positional = parameter
    if default is inspect.Parameter.empty or (name == "output" and not option.optional):
        default = ...
    metavar = _METAVARS.get(option.kind, "FILE")
    if option.kind == "value":
        kind = value_type(parameter)
        plain = {str: "TEXT", int: "N", float: "NUMBER", list[str]: "KEY=VALUE", bool: ""}
        metavar = plain[kind] if kind in plain else "|".join(get_args(kind))
    if positional and name != "plots":
        metavar = name.removesuffix("s" if option.repeated else "").upper()
        return typer.Argument(
            default, help=option.help, metavar=metavar, show_default=bool(default)
        )
    flags = [parameter.flag, *(["-o"] if name == "output" else [])]
    return typer.Option(
        default, *flags, help=option.help, metavar=metavar, show_default=bool(default)
    )
