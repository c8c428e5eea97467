"""The notebooks' shared theme, and their output of figures, tables and Markdown."""

import base64
import html
import io
import platform
import re
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from IPython.display import HTML, Markdown, display
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names

from mixdc._atomic import validate_output_path
from mixdc.reporting.notebooks.parameters import parse_literal_assignments

# Okabe and Ito's colours, which stay distinct under colour blindness.
COLORS = {
    "truth": "#222222",
    "mixdc": "#0072B2",
    "frequencies": "#E69F00",
    "kernel": "#009E73",
    "other": "#CC79A7",
}
# Width and height in inches. Two such panels fill a report's text width, and one fills a phone's.
PANEL_SIZE = (4.0, 3.0)

_PALETTE = [*list(COLORS.values())[1:], "#D55E00", "#56B4E9", "#777777", "#B8A900"]
_REPORTED_PACKAGES = ("mixdc", "numpy", "scipy", "pandas", "numba", "matplotlib", "seaborn")
# The first font ships with matplotlib; the others supply the scripts that it lacks.
_FONTS = ("DejaVu Sans", "Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei")
_CSS_PIXELS_PER_INCH = 100
_IMAGE_DPI = 150
# A spreadsheet evaluates text that starts with one of these characters, unless it is a number.
_FORMULA_PATTERN = re.compile(r"\s*(?![-+]?[\d.,]+(e[-+]?\d+)?%?$)[-=+@]")


def escape_markdown(value: object) -> str:
    """Escape a name or label so that Markdown, HTML and MathJax all render it literally."""
    single_line = " ".join(str(value).split())
    escaped = re.sub(r"[!-+\-./:-@\[-`{-~]", lambda match: f"&#{ord(match[0])};", single_line)
    # JupyterLab looks for mathematics after decoding entities, but never across an element.
    return re.sub(r"&#(36|92);", r"<span>\g<0></span>", escaped)


def format_list(items: Iterable[str]) -> str:
    """Join `items` as "a, b and c", or return "none" if there are no items."""
    names = list(items)
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]])) or "none"


class Page:
    """Display a notebook's results, and optionally save them for use in an article.

    Creating a page also sets matplotlib's theme.

    Parameters
    ----------
    name : str
        The notebook's file name without its suffix.
    output_directory : str or Path, optional
        If given, figures are saved as PDF and tables as CSV under ``output_directory/name/``.
    """

    def __init__(self, name: str, output_directory: str | Path = "") -> None:
        self._output_directory = Path(output_directory, name) if output_directory else None
        if self._output_directory:
            validate_output_path(self._output_directory / "figure.pdf")  # Before any computation.
        # Keyed by figure name, so that executing a cell again keeps its figure's number.
        self._figure_numbers: dict[str, int] = {}
        sns.set_theme(
            context="notebook",
            style="ticks",
            palette=_PALETTE,
            font=[font for font in _FONTS if font in get_font_names()],
            font_scale=0.9,
            rc={
                "figure.figsize": (7.5, 3.8),
                "figure.constrained_layout.use": True,
                "figure.constrained_layout.h_pad": 0.08,
                "figure.constrained_layout.w_pad": 0.08,
                "figure.max_open_warning": 0,
                "axes.spines.top": False,
                "axes.spines.right": False,
                "axes.linewidth": 0.8,
                "legend.frameon": False,
                "pdf.fonttype": 42,
            },
        )

    def display_figure(
        self,
        figure: Figure | Sequence[Figure],
        name: str,
        *,
        caption: str = "",
        alt_text: str | Sequence[str] = "",
        is_cover: bool = False,
    ) -> None:
        """Display a figure with a numbered caption, and close it.

        Parameters
        ----------
        figure : Figure or sequence of Figure
            A sequence is one figure of several panels. They wrap to the width of the screen.
        name : str
            Unique within the notebook; the stem of the saved PDF file.
        caption : str
            Markdown, which follows "Figure N.".
        alt_text : str or sequence of str
            Plain text that describes the image: one string, or one for each panel.
        is_cover : bool
            Whether the index page shows this figure instead of the notebook's first.
        """
        panels = [figure] if isinstance(figure, Figure) else list(figure)
        alt_texts = [alt_text] * len(panels) if isinstance(alt_text, str) else alt_text
        images = []
        for number, (panel, panel_alt_text) in enumerate(zip(panels, alt_texts, strict=True), 1):
            stem = name if len(panels) == 1 else f"{name}_{number}"
            if path := self._prepare_output_path(f"{stem}.pdf"):
                panel.savefig(path, bbox_inches="tight")
            images.append(_render_image_element(panel, panel_alt_text))
            plt.close(panel)
        class_attribute = ' class="cover"' if is_cover else ""
        display(HTML(f"<figure{class_attribute}>{' '.join(images)}</figure>"))
        if caption:
            number = self._figure_numbers.setdefault(name, len(self._figure_numbers) + 1)
            # A separate output, because JupyterLab renders no Markdown inside HTML output.
            self.display_markdown(
                f"<figcaption>\n\n**Figure {number}.** {caption}\n\n</figcaption>"
            )

    def display_table(self, table: pd.DataFrame | pd.Series, name: str, digits: int = 4) -> None:
        """Display every row of `table` as plain text, with `digits` significant digits."""
        table = pd.DataFrame(table)
        if path := self._prepare_output_path(f"{name}.csv"):
            _write_csv(table, path)
        display(HTML(_render_table_element(table, digits)))

    def display_markdown(self, markdown: str) -> None:
        """Display Markdown. Pass every string from a user through `escape_markdown` first."""
        display(Markdown(markdown))

    def display_solution(self, markdown: str) -> None:
        """Display the folded solution of an exercise."""
        self.display_markdown(f"<details><summary>Solution</summary>\n\n{markdown}\n\n</details>")

    def display_footer(
        self, namespace: Mapping[str, object], redacted_values: Mapping[str, object] | None = None
    ) -> None:
        """Display the run's parameters and library versions. Pass `globals()` as `namespace`.

        `redacted_values` are displayed instead of the parameters of the same names.
        """
        values = _read_run_parameters(namespace) | dict(redacted_values or {})
        self.display_markdown("## This run")
        table = pd.DataFrame({"parameter": list(values), "value": map(repr, values.values())})
        display(HTML(_render_table_element(table)))
        versions = ", ".join(f"{package} {version(package)}" for package in _REPORTED_PACKAGES)
        self.display_markdown(f"Python {platform.python_version()}, {versions}.")

    def _prepare_output_path(self, file_name: str) -> Path | None:
        """Create the output directory and return a path in it, or None if nothing is saved."""
        if self._output_directory is None:
            return None
        self._output_directory.mkdir(parents=True, exist_ok=True)
        return self._output_directory / re.sub(r"[^\w.-]+", "_", file_name)


def _render_image_element(figure: Figure, alt_text: str) -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=_IMAGE_DPI, bbox_inches="tight")
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    width = round(figure.get_figwidth() * _CSS_PIXELS_PER_INCH)
    return f'<img width="{width}" alt="{html.escape(alt_text)}" src="{source}">'


def _has_row_labels(table: pd.DataFrame) -> bool:
    return table.index.name is not None or not table.index.equals(pd.RangeIndex(len(table)))


def _render_table_element(table: pd.DataFrame, digits: int = 4) -> str:
    def format_number(value: float) -> str:
        # The 0.5 keeps 999.7 from appearing as 1e+03.
        has_integer_format = 10**digits <= abs(value) + 0.5 < 1e15
        return f"{value:,.0f}" if has_integer_format else f"{value:.{digits}g}"

    return table.to_html(
        index=_has_row_labels(table),
        float_format=format_number,
        na_rep="–",
        border=0,
        classes=["tex2jax_ignore", "mathjax_ignore"],
    )


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write `table`, with an apostrophe before any text that a spreadsheet would evaluate."""

    def escape_formula(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and _FORMULA_PATTERN.match(value) else value

    escaped = table.astype(object).map(escape_formula)
    escaped = escaped.rename(index=escape_formula, columns=escape_formula)
    escaped = escaped.rename_axis(index=escape_formula, columns=escape_formula)
    escaped.to_csv(path, index=_has_row_labels(table))


def _read_run_parameters(namespace: Mapping[str, object]) -> dict[str, object]:
    """Read parameters from the kernel's history, since a later cell may reuse their names."""
    values: dict[str, object] = {}
    history = namespace.get("In")
    for source in history if isinstance(history, list) else ():
        if source.startswith("# Parameters\n"):  # The cell that papermill injects.
            values |= parse_literal_assignments(source)
        elif re.search(r"^out_dir\b.*=", source, re.MULTILINE):
            values = parse_literal_assignments(source)
    return values or {"seed": namespace.get("seed")}
