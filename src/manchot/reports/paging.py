"""A table that is too wide for paper, in parts that fit."""

from manchot.reports.labels import text_width
from manchot.reports.layout import Grid

LONG = 20  # characters; longer text is wrapped in a column of about this width
_LINE, _PADDING = 100, 2  # characters, of 8-point digits across A4


def column_parts(grid: Grid) -> list[list[int]]:
    """The columns of each part. Every part starts with those that name the row."""
    widths = [_width(grid, column) + _PADDING for column in range(len(grid.header))]
    naming = [0, 1] if 1 in grid.text_columns and len(widths) > 1 else [0]
    parts = [list(naming)]
    for column in range(len(naming), len(widths)):
        if parts[-1] != naming and sum(widths[each] for each in [*parts[-1], column]) > _LINE:
            parts.append(list(naming))
        parts[-1].append(column)
    return parts


def _width(grid: Grid, column: int) -> int:
    cells = max((text_width(row[column]) for row in grid.rows), default=0)
    header = grid.header[column]
    heading = LONG if len(header) > LONG else max(map(text_width, header.split()), default=0)
    return max(heading, min(cells, LONG) if column in grid.text_columns else cells)
