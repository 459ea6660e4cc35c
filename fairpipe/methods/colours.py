"""The methods' colours in figures: Okabe and Ito's and Paul Tol's, for colour-blind readers."""

import zlib

BLACK, GREY = "#000000", "#777777"
ORANGE, SKY, GREEN, BLUE = "#E69F00", "#56B4E9", "#009E73", "#0072B2"
VERMILION, PINK = "#D55E00", "#CC79A7"
INDIGO, WINE, OLIVE = "#332288", "#882255", "#999933"

_UNUSED = ("#44AA99", "#AA4499", "#117733", "#CC6677", "#DDCC77")


def default_colour(name: str) -> str:
    """A colour that no built-in method has, always the same for a name."""
    return _UNUSED[zlib.crc32(name.encode()) % len(_UNUSED)]
