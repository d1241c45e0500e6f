"""Finding fonts for the characters that matplotlib's own font lacks, such as Chinese."""

from contextlib import suppress

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from pmmlfi.errors import note


def find_fonts_for(figure: Figure, *, notes_gaps: bool) -> None:
    texts = [each for each in figure.findobj(Text) if not each.get_text().isascii()]
    usual = font_manager.findfont(font_manager.FontProperties())
    lacking = _lacking(usual, {character for each in texts for character in each.get_text()})
    families = []
    # matplotlib's list is made once, and misses any font that was installed later.
    for path in sorted(font_manager.findSystemFonts(), key=_preference) if lacking else ():
        with suppress(OSError, RuntimeError, NotImplementedError):  # a font that matplotlib cannot draw
            if (still_lacking := _lacking(path, lacking)) != lacking:
                font_manager.fontManager.addfont(path)
                families.append(FT2Font(path).family_name)
                lacking = still_lacking
        if not lacking:
            break
    for each in texts if families else ():
        each.set_fontfamily([*each.get_fontfamily(), *families])
    if lacking and notes_gaps:
        note(
            f"No installed font has the characters {''.join(sorted(lacking)[:10])}, so the plot shows "
            "boxes for them. Install one, such as Noto Sans CJK, or write an .svg."
        )


def _lacking(font_path: str, characters: set[str]) -> set[str]:
    font = FT2Font(font_path)
    return {each for each in characters if each.isprintable() and not font.get_char_index(ord(each))}


def _preference(path: str) -> tuple[bool, bool, str]:
    name = path.lower()
    return "sans" not in name, "regular" not in name, name
