"""What all figures share: how they are saved, and how long a name on them may be."""

import io
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from pmmlfi.errors import DataError
from pmmlfi.files import FilePath, write_atomically
from pmmlfi.plots.fonts import find_fonts_for


def save(figure: Figure, path: FilePath) -> None:
    """Write a figure as .png or .svg. The same figure gives the same bytes."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".png", ".svg"):
        raise DataError(f"{path}: a plot's name must end in .png or .svg.")
    find_fonts_for(figure, notes_gaps=suffix != ".svg")
    write_atomically(path, [render(figure, suffix[1:])])


def render(figure: Figure, image_format: str) -> bytes:
    image = io.BytesIO()
    # Text stays text in an SVG, so that it can be searched, and shown in the reader's fonts.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "pmmlfi"}):
        figure.savefig(image, format=image_format, dpi=150, metadata={"Date": None})
    return image.getvalue()


def shortened(name: str, most: int = 48) -> str:
    """It is cut in the middle, since names often differ only at their ends."""
    name = "".join(character if character.isprintable() else " " for character in name)
    half = most // 2
    return name if len(name) <= most else f"{name[:half]}…{name[1 - half :]}"
