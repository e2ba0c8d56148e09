"""The entry point of the `aml` command: its subcommands and its error reporting."""

import gc
import io
import os
import sys
import warnings
from collections.abc import Callable, Sequence

import typer

from aml_learn.cli import output
from aml_learn.cli.commands import (
    check,
    demo,
    drift,
    evaluate,
    explain,
    export,
    fit,
    predict,
    prove,
    report,
    sql,
)

COMMANDS: dict[str, Callable[..., None]] = {
    "fit": fit.run_fit,
    "predict": predict.run_predict,
    "evaluate": evaluate.run_evaluate,
    "report": report.run_report,
    "explain": explain.run_explain,
    "drift": drift.run_drift,
    "prove": prove.run_prove,
    "sql": sql.run_sql,
    "export": export.run_export,
    "check": check.run_check,
    "demo": demo.run_demo,
}
GC_THRESHOLD = 200_000
"""At the default threshold, collecting garbage during imports takes a fifth of a short command."""

app = typer.Typer(
    help="Algebraic Machine Learning: classification and regression by rules that you can read.",
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command_name, command in COMMANDS.items():
    app.command(command_name)(command)


def main() -> None:
    """Run the command line in `sys.argv`, and exit with its status."""
    if sys.stdout is None:
        sys.exit(_report_error("the standard output is closed"))
    _configure_stdout()
    gc.set_threshold(GC_THRESHOLD)
    stdout = sys.stdout  # On a broken pipe, Typer replaces it and exits.
    try:
        sys.exit(run_command(sys.argv[1:]))
    finally:
        gc.freeze()  # Skips the collection at exit.
        try:
            stdout.flush()
        except OSError:  # Already handled. At exit, Python would report it, with status 120.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stdout.fileno())


def run_command(arguments: Sequence[str]) -> int:
    """Run the subcommand that `arguments` name, and return its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _report_warning
            status = app(list(arguments) or ["--help"], prog_name="aml", standalone_mode=False)
        sys.stdout.flush()
    except typer.TyperException as error:
        return _report_error(error.format_message(), error.exit_code)
    except OSError as error:
        if error.filename and error.strerror:
            return _report_error(f"{error.filename}: {error.strerror}")
        return _report_error(str(error))
    except ValueError as error:
        return _report_error(str(error))
    except MemoryError:
        return _report_error("out of memory; try fewer rows or columns")
    return status or 0


def _configure_stdout() -> None:
    """Make stdout buffered UTF-8 with untranslated newlines, on every system and locale."""
    if not isinstance(sys.stdout, io.TextIOWrapper):
        return
    # Unbuffered, Python would silently drop the rest of a partial write.
    if isinstance(raw_stream := sys.stdout.buffer, io.RawIOBase):
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw_stream), line_buffering=True)
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def _report_warning(message: Warning | str, *_location: object, **_options: object) -> None:
    """Print a warning as one line on stderr, without its source location."""
    output.print_message(f"aml: warning: {message}")


def _report_error(message: str, status: int = 1) -> int:
    """Print an error as one line on stderr, and return the exit `status`."""
    output.print_message("aml: error: " + " ".join(message.splitlines()))
    return status
