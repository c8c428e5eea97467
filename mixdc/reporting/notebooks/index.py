"""The index page: the reports in a directory, each with its title, summary and thumbnail."""

import base64
import io
from pathlib import Path

from bs4 import BeautifulSoup
from PIL import Image

from mixdc._atomic import write_atomically
from mixdc.reporting.notebooks.export import render_template

_THUMBNAIL_SIZE = (720, 440)


def write_index(directory: Path, names: list[str]) -> Path:
    """Write index.html for the named reports that exist, including those of earlier runs."""
    report_paths = [directory / f"{name}.html" for name in names]
    entries = [_read_entry(path) for path in report_paths if path.exists()]
    index_path = directory / "index.html"
    page = render_template("index.html.j2", title="mixdc", entries=entries)
    write_atomically(index_path, page.encode())
    return index_path


def _read_entry(report_path: Path) -> dict[str, str]:
    page = BeautifulSoup(report_path.read_text(encoding="utf-8"), "html.parser")
    title, summary = page.select_one("main h1"), page.select_one("main p")
    image = page.select_one(".cover img") or page.select_one("figure img")
    number = report_path.stem.partition("_")[0]
    return {
        "link": report_path.name,
        "number": number if number.isdigit() else "",
        "title": title.decode_contents() if title else report_path.stem,
        "summary": summary.decode_contents() if summary else "",
        "thumbnail": _create_thumbnail(str(image["src"])) if image else "",
        "alt_text": str(image.get("alt", "")) if image else "",
    }


def _create_thumbnail(data_url: str) -> str:
    image = Image.open(io.BytesIO(base64.b64decode(data_url.partition(",")[2])))
    image.thumbnail(_THUMBNAIL_SIZE, Image.Resampling.LANCZOS)
    webp = io.BytesIO()
    image.save(webp, format="webp", quality=88)
    return "data:image/webp;base64," + base64.b64encode(webp.getvalue()).decode()
