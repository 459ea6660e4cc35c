"""The methods' colours in figures, from Okabe and Ito's and Paul Tol's colour-blind palettes."""

import zlib

BLACK, GREY = "#000000", "#777777"
ORANGE, SKY, GREEN, BLUE = "#E69F00", "#56B4E9", "#009E73", "#0072B2"
VERMILION, PINK = "#D55E00", "#CC79A7"
INDIGO, WINE, OLIVE = "#332288", "#882255", "#999933"

_SPARE_COLOURS = ("#44AA99", "#AA4499", "#117733", "#CC6677", "#DDCC77")


def default_colour(name: str) -> str:
    """Pick a colour that no built-in method uses. The same name always gets the same colour."""
    return _SPARE_COLOURS[zlib.crc32(name.encode()) % len(_SPARE_COLOURS)]
