import pandas as pd
import pytest
from openpyxl import Workbook

from mixdc.reporting.files import read_table


@pytest.fixture
def read_text(tmp_path):
    """Write text to a file, and read it with `read_table`."""

    def read(text, name="table.csv", file_encoding="utf-8", **options):
        (tmp_path / name).write_bytes(text.encode(file_encoding))
        return read_table(tmp_path / name, **options)

    return read


@pytest.fixture
def read_column(read_text):
    """Write cells as the column `x`, beside a column of labels, and return the table."""

    def read(cells, delimiter=",", **options):
        frame = pd.DataFrame({"group": "a", "x": cells})
        return read_text(frame.to_csv(sep=delimiter, index=False), **options)

    return read


@pytest.fixture
def read_sheets(tmp_path):
    """Write a workbook from the rows of each named sheet, and read it with `read_table`."""

    def read(sheets, **options):
        workbook = Workbook()
        workbook.remove(workbook.active)
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "table.xlsx")
        return read_table(tmp_path / "table.xlsx", **options)

    return read
