"""The colours and dashes of charts, and what each colour becomes in a dark theme."""

INK, QUIET, AXIS, GRID, PAPER = "#1c2430", "#5b6470", "#9aa2ad", "#eceef1", "#ffffff"
NEUTRAL = "#c9ced6"  # an area that stands for no finding
# Six of Okabe and Ito's colours, and Tol's wine: both sets were made for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#882255")
# For areas, which cannot be dashed: Tol's muted set, with its indigo lightened to differ from ink.
FILLS = (
    *("#88ccee", "#cc6677", "#ddcc77", "#117733", "#aa4499"),
    *("#44aa99", "#999933", "#882255", "#bbbbbb", "#6a5acd"),
)
# Six dashes and seven colours, each taken in turn, give 42 different pairs.
_DASHES = ([1, 0], [8, 3], [2, 2], [9, 3, 2, 3], [4, 4], [14, 4])
_MAX_SOLID = 3

DARK = {
    **dict.fromkeys((INK, "#000", "black"), "#e4e8ee"),
    QUIET: "#a3adba",
    AXIS: "#76808e",
    GRID: "#2a313b",
    PAPER: "#14181e",
    NEUTRAL: "#4b5462",
    "#0072b2": "#2b8fd6",
    "#882255": "#b8407c",
}


def dashes(lines: int) -> list[list[int]]:
    """A pattern for each line. A few lines are all solid."""
    return [_DASHES[place % len(_DASHES) if lines > _MAX_SOLID else 0] for place in range(lines)]
