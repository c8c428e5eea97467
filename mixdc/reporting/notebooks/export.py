"""Convert an executed notebook to one HTML file that needs no network and runs no script."""

import base64
import html
import re
from collections.abc import Iterator
from pathlib import Path

import jinja2
import pygments
from bs4 import BeautifulSoup, Tag
from math_core import LatexError, LatexToMathML
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from mixdc.exceptions import InputError

ASSET_DIRECTORY = Path(__file__).with_name("assets")

_EQUATION_NUMBER_PATTERN = re.compile(r"\\qquad\s*(?:\\text\{)?(\([A-Z]?[\d.]+[a-z]?\))\}?\s*$")
# The compilation notice and the frames of a progress bar belong only in the terminal.
_PROGRESS_PATTERN = re.compile(r"mixdc is compiling.*\n?|\r[^\r\n]*(?=\r|\Z|mixdc is compiling)")
# A browser would otherwise break the line before the comma, or the "= 4", after a formula.
_FORMULA_WITH_PUNCTUATION_PATTERN = re.compile(
    r"\(?<math>(?:(?!</math>).)*</math>(?: = [\d.,;:)?]+|[,.;:)?]+)", re.DOTALL
)
_NUMERIC_TEXT_PATTERN = re.compile(r"[-+−–±<\d.,e%×()\s]*")
# The footer lists the parameters, so their cells are folded too.
_FOLDED_TAGS = {"hide-input", "parameters", "injected-parameters"}


class _MathMLRenderer(IPythonRenderer):
    """Render Jupyter's Markdown with MathML instead of MathJax."""

    def inline_math(self, body: str) -> str:
        return _convert_to_mathml(body, is_block=False)

    def block_math(self, body: str) -> str:
        number = _EQUATION_NUMBER_PATTERN.search(body)
        formula = _convert_to_mathml(_EQUATION_NUMBER_PATTERN.sub("", body), is_block=True)
        label = f"<span>{number[1]}</span>" if number else ""
        return f'<span class="equation"><span class="formula">{formula}</span>{label}</span>'

    def latex_environment(self, name: str, body: str) -> str:
        return self.block_math(rf"\begin{{{name}}}{body}\end{{{name}}}")

    def link(self, text: str, url: str, title: str | None = None) -> str:
        """Point a link to another notebook at that notebook's report."""
        return super().link(text, re.sub(r"^(\w+)\.ipynb(?=#|$)", r"\1.html", url), title)


def _convert_to_mathml(latex: str, is_block: bool) -> str:
    try:
        converter = LatexToMathML(fancy_error=False)
        return converter.convert_with_local_state(latex, displaystyle=is_block)
    except LatexError as error:
        raise InputError(f"Cannot typeset ${latex.strip()}$: {error}") from None


def render_markdown(source: str) -> str:
    """Return `source` as HTML, raising InputError for a formula that cannot be typeset."""
    renderer = _MathMLRenderer(escape=False, anchor_link_text="#")
    markup = MarkdownWithMath(renderer=renderer).render(source)
    return _FORMULA_WITH_PUNCTUATION_PATTERN.sub(r'<span class="nowrap">\g<0></span>', markup)


def render_template(name: str, **variables: object) -> str:
    """Render a template in assets/, with its styles and its mathematics font embedded."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ASSET_DIRECTORY), autoescape=True, trim_blocks=True
    )
    return environment.get_template(name).render(
        math_font=base64.b64encode((ASSET_DIRECTORY / "math.woff2").read_bytes()).decode(),
        code_style=HtmlFormatter(style="default").get_style_defs(".highlight"),
        **variables,
    )


def render_notebook(notebook: NotebookNode, standalone_title: str = "") -> str:
    """Return the HTML report of an executed notebook.

    With a `standalone_title`, the report has that title and no link to the index. It also omits
    code and printed output, which can hold paths, parameters and values from the user's table.
    """
    is_standalone = bool(standalone_title)
    body = BeautifulSoup("\n".join(_render_cells(notebook, is_standalone)), "html.parser")
    for anchor in body.select("a.anchor-link"):
        anchor.decompose()
    if is_standalone and body.h1:
        body.h1.string = standalone_title
        del body.h1["id"]
    for caption in body.select("figcaption"):
        if figure := caption.find_previous("figure"):
            figure.append(caption)
    for table in body.select("table"):
        _align_numeric_columns(table)
        table.wrap(body.new_tag("div", attrs={"class": "scroll"}))
    return render_template(
        "report.html.j2",
        title=body.h1.get_text() if body.h1 else "mixdc",
        sections=[(h2.get("id"), h2.decode_contents()) for h2 in body.select("h2")],
        body=str(body),
        is_standalone=is_standalone,
    )


def _align_numeric_columns(table: Tag) -> None:
    rows = [row.select("th, td") for row in table.select("tr")]
    # Counted from the right, because row headers that span rows shorten later rows on the left.
    for offset in range(1, max(map(len, rows), default=0) + 1):
        column = [row[-offset] for row in rows if len(row) >= offset]
        texts = [cell.get_text() for cell in column if cell.name == "td"]
        if texts and all(map(_NUMERIC_TEXT_PATTERN.fullmatch, texts)):
            for cell in column:
                cell["class"] = "number"


def _render_cells(notebook: NotebookNode, is_standalone: bool) -> Iterator[str]:
    """Yield the HTML of each cell. Consecutive folded cells without output share one element."""
    folded_code = ""
    for cell in notebook.cells:
        visible = render_markdown(cell.source) if cell.cell_type == "markdown" else ""
        if cell.cell_type == "code" and not is_standalone and cell.source.strip():
            code = pygments.highlight(cell.source, PythonLexer(), HtmlFormatter())
            if _FOLDED_TAGS.intersection(cell.metadata.get("tags", ())):
                folded_code += code
            else:
                visible = code
        for output in cell.get("outputs", ()):
            if not (is_standalone and output.output_type == "stream"):
                visible += _render_output(output)
        if folded_code and (visible or cell is notebook.cells[-1]):
            yield f'<details class="code"><summary>Show the code</summary>{folded_code}</details>'
            folded_code = ""
        yield visible


def _render_output(output: NotebookNode) -> str:
    if output.output_type == "stream":
        text = html.escape(_PROGRESS_PATTERN.sub("", output.text))
        return f'<pre class="output {output.name}">{text}</pre>' if text.strip() else ""
    data = output.get("data", {})
    if "image/png" in data:
        return f'<figure><img src="data:image/png;base64,{data["image/png"].strip()}"></figure>'
    if "text/html" in data:
        return f'<div class="output">{data["text/html"]}</div>'
    for media_type in ("text/markdown", "text/latex"):
        if media_type in data:
            return render_markdown(data[media_type])
    return f'<pre class="output">{html.escape(data.get("text/plain", ""))}</pre>'
