"""`mixdc report`: fit one table and write one HTML file."""

from collections.abc import Mapping
from pathlib import Path

from mixdc.exceptions import InputError
from mixdc.reporting.notebooks.execute import write_report
from mixdc.reporting.notebooks.export import ASSET_DIRECTORY


def write_table_report(parameters: Mapping[str, object], output_path: Path) -> None:
    """Execute the table-report notebook with `parameters`, and write it to `output_path`."""
    # Requiring the suffix also prevents a mistyped command from overwriting the input table.
    if output_path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out must end in .html; got {str(output_path)!r}.")
    notebook_path = ASSET_DIRECTORY / "table_report.py"  # Copied there when a wheel is built.
    if not notebook_path.exists():
        notebook_path = Path(__file__).parents[3] / "notebooks" / "table_report.py"
    title = f"Report on {Path(str(parameters.get('table', 'anes96'))).name}"
    write_report(notebook_path, parameters, output_path, Path.cwd(), standalone_title=title)
    print(f"Wrote {output_path}")
