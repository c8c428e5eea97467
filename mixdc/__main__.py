"""The command line: `mixdc report` and `mixdc render`."""

import argparse
import csv
import sys
from collections.abc import Sequence
from pathlib import Path

# Lazy imports let --help respond without loading papermill.
from mixdc.exceptions import InputError
lazy from mixdc.reporting.notebooks.render import render_notebooks
lazy from mixdc.reporting.notebooks.report import write_table_report

_INTERRUPTED_EXIT_STATUS = 130  # 128 + SIGINT, as shells report it.


def create_parser() -> argparse.ArgumentParser:
    """Return the parser of both commands."""
    parser = argparse.ArgumentParser(
        prog="mixdc", description="Bayesian estimation of mixed discrete-continuous distributions."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    report = commands.add_parser(
        "report",
        help="fit a table and write one HTML report",
        argument_default=argparse.SUPPRESS,  # The notebook's parameters hold the defaults.
    )
    render = commands.add_parser("render", help="execute the repository's notebooks into reports/")
    _add_report_arguments(report)
    _add_render_arguments(render)
    for command in (report, render):
        command.add_argument(
            "-p",
            "--parameter",
            nargs=2,
            action="append",
            default=[],
            metavar=("NAME", "VALUE"),
            help="set a notebook parameter; a list is written 250,500 or '[250, 500]'",
        )
    return parser


def _add_report_arguments(parser: argparse.ArgumentParser) -> None:
    """Add --out, and one option for each notebook parameter of the same name."""
    add = parser.add_argument
    add(
        "table",
        nargs="?",
        metavar="TABLE",
        help="a CSV, TSV, Excel, Parquet, Stata, SPSS or SAS file; or anes96 (default) or penguins",
    )
    add(
        "-o",
        "--out",
        type=Path,
        default="report.html",
        metavar="FILE.html",
        help="default: %(default)s",
    )
    add("--target", metavar="NAME", help="show which columns predict this one, and their curves")
    add("--columns", type=_parse_names, action="extend", metavar="A,B", help="use only these")
    add("--drop", type=_parse_names, action="extend", metavar="A,B", help="exclude these columns")
    add(
        "--kind",
        dest="kinds",
        type=_parse_kind_declaration,
        action="append",
        metavar="NAME=KIND",
        help="continuous, count, date, ordinal or nominal; levels may follow: size=ordinal:S,M,L",
    )
    add("--weights", metavar="NAME", help="the column that counts how often each row occurs")
    add("--survey-weights", metavar="NAME", help="the column of sampling weights")
    add(
        "--min-cell-count",
        type=int,
        metavar="N",
        help="withhold levels, cells and extreme values of fewer than N rows (default: 5)",
    )
    add("--model", choices=("auto", "paper", "journal"), help="default: auto")
    add("--seed", type=int, help="default: 1")

    add = parser.add_argument_group("reading the file").add_argument
    add("--missing", action="append", metavar="TEXT", help="a missing-value marker; repeatable")
    add("--encoding", help="the encoding of a text file, such as cp1252 (default: utf-8)")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, . or ,")
    add("--sheet", metavar="NAME", help="the Excel sheet (default: the first that holds a table)")
    add("--date-order", choices=("dmy", "mdy"), help="the order in dates such as 01/02/2024")
    for option, description in [
        ("--skip-rows", "line numbers to exclude, such as totals or extra header rows"),
        ("--keep-rows", "line numbers of observations that resemble totals, headers or footnotes"),
    ]:
        add(option, type=_parse_line_numbers, action="extend", metavar="2,3", help=description)


def _add_render_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("notebooks", nargs="*", metavar="NOTEBOOK", help="a name, number or path (default: all)")
    add(
        "--profile",
        choices=("quick", "full"),
        default="quick",
        help="quick (the default) writes reports/quick/; full replaces the committed reports",
    )
    add("-o", "--out", type=Path, metavar="DIRECTORY", help="write the reports here instead")


def _parse_names(text: str) -> list[str]:
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True))]


def _parse_line_numbers(text: str) -> list[int]:
    try:
        return list(map(int, text.split(",")))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected numbers, as in 2,3; got {text!r}") from None


def _parse_kind_declaration(text: str) -> tuple[str, str]:
    name, separator, kind = text.partition("=")
    if not separator:
        raise argparse.ArgumentTypeError(f"expected NAME=KIND, as in visits=count; got {text!r}")
    return name.strip(), kind.strip()


def _run_command(options: argparse.Namespace) -> int:
    arguments = vars(options)
    command, output_path = arguments.pop("command"), arguments.pop("out")
    overrides = dict(arguments.pop("parameter"))
    if command == "report":
        if "kinds" in arguments:
            arguments["kinds"] = dict(arguments["kinds"])
        write_table_report(arguments | overrides, output_path)
        return 0
    failed_names = render_notebooks(options.notebooks, options.profile, overrides, output_path)
    if failed_names:
        names = ", ".join(failed_names)
        print(f"mixdc: not rendered: {names}. Earlier reports are unchanged.", file=sys.stderr)
    return 1 if failed_names else 0


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. An internal error propagates with its traceback."""
    try:
        return _run_command(create_parser().parse_args(argv))
    except (InputError, OSError) as error:
        print(f"mixdc: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("mixdc: interrupted. Earlier reports are unchanged.", file=sys.stderr)
        return _INTERRUPTED_EXIT_STATUS


if __name__ == "__main__":
    sys.exit(main())
