"""Writes small PDFs and Word files."""

import io

from tests.support import require_module

for module in ("docx", "pdfplumber", "pypdfium2", "reportlab"):
    require_module(module)

import docx  # noqa: E402
from PIL import Image  # noqa: E402
from reportlab import platypus  # noqa: E402
from reportlab.lib.utils import ImageReader  # noqa: E402
from reportlab.pdfgen.canvas import Canvas  # noqa: E402

SCAN = object()
NAMES = ["Date", "Supplier", "Invoice", "Amount"]


def payments(count):
    """They sum to 1000.25 times `count`, plus 0 to `count - 1`."""
    return [
        [f"{n % 28 + 1:02}/03/2025", f"Supplier {chr(65 + n % 26)}", f"{n:05}", f"£{1000.25 + n:,.2f}"]
        for n in range(count)
    ]


def pdf(*pages, **options):
    """Each page is a text, or `SCAN`."""
    canvas = Canvas(data := io.BytesIO(), **options)
    for page in pages:
        if page is SCAN:
            canvas.drawImage(ImageReader(Image.new("L", (40, 40), 200)), 0, 0, 590, 840)
        for at, line in enumerate(["Scanned 1 March"] if page is SCAN else page.splitlines()):
            canvas.drawString(72, 780 - 14 * at, line)
        canvas.showPage()
    canvas.save()
    return data.getvalue()


def pdf_of_tables(*tables, rules="GRID", repeat=1):
    """`rules` is GRID, LINEBELOW or None."""
    style = [
        ("VALIGN", (0, 0), (-1, -1), "TOP"),
        ("ALIGN", (-1, 1), (-1, -1), "RIGHT"),
        *([(rules, (0, 0), (-1, -1), 0.5, "black")] if rules else []),
    ]
    story = [platypus.Paragraph("Payments of the quarter, as approved.")]
    for rows in tables:
        story += [platypus.Table(rows, 110, style=style, repeatRows=repeat), platypus.Spacer(1, 60)]
    platypus.SimpleDocTemplate(data := io.BytesIO()).build(story)
    return data.getvalue()


def word(build):
    build(document := docx.Document())
    document.save(data := io.BytesIO())
    return data.getvalue()


def add_table(document, rows):
    table = document.add_table(len(rows), len(rows[0]))
    for row, texts in zip(table.rows, rows, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    return table
