"""A figure as compact inline SVG, with a target to hover over at each point."""

import io
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D

_POINTS_PER_INCH = 72
_PAGE_PIXELS_PER_INCH = 112
_SMALLEST_SCALE = 0.6  # below this the text is too small, and the panel scrolls instead
_RASTER_DPI = 140
_COORDINATES = ("d", "x", "y", "transform")


@dataclass(frozen=True)
class Tip:
    """What the page says about the point at these data coordinates."""

    x: float
    y: float
    text: str


def inline_svg(figure: Figure, tips: Sequence[Tip] = ()) -> str:
    """`tips` refer to the figure's first axes."""
    drawn = io.BytesIO()
    figure.savefig(drawn, format="svg", dpi=_RASTER_DPI)
    width, height = figure.get_size_inches() * _POINTS_PER_INCH
    svg = Element("svg", viewBox=f"0 0 {width:.1f} {height:.1f}")
    pixels = figure.get_figwidth() * _PAGE_PIXELS_PER_INCH
    svg.set("style", f"width:{pixels:.0f}px;min-width:{pixels * _SMALLEST_SCALE:.0f}px")
    svg.set("stroke-linejoin", "round")
    sheet = ElementTree.SubElement(svg, "style")
    classes: dict[str, str] = {}
    svg.extend(_compacted(ElementTree.fromstring(drawn.getvalue()), classes))
    sheet.text = "".join(f".{name}{{{style}}}" for name, style in classes.items())

    targets = ElementTree.SubElement(svg, "g", fill="transparent")
    for tip in tips:
        x, y = (figure.axes[0].transData - figure.transFigure).transform((tip.x, tip.y))
        place = {"cx": f"{x * width:.1f}", "cy": f"{(1 - y) * height:.1f}", "r": "4"}
        ElementTree.SubElement(targets, "circle", place | {"data-tip": tip.text})
    return ElementTree.tostring(svg, encoding="unicode")


def inline_legend(entries: Mapping[str, Line2D]) -> str:
    """As HTML, which wraps to the window's width."""
    keys = "".join(f"<span>{_key(line)}{escape(label)}</span>" for label, line in entries.items())
    return f'<div class="legend">{keys}</div>'


def _key(line: Line2D) -> str:
    marker = MarkerStyle(line.get_marker())
    size = 10 * line.get_markersize()  # tenths of a point, so that circles come out round
    outline = marker.get_path().transformed(marker.get_transform() + Affine2D().scale(size, -size))
    shape = "".join(
        "M" + " ".join(f"{x:.0f},{y:.0f}" for x, y in np.asarray(polygon))
        for polygon in outline.to_polygons(closed_only=False)
    )
    paint = 'stroke="none"' if marker.is_filled() else 'fill="none"'
    dashes = ' stroke-dasharray="30 15"' if line.is_dashed() else ""
    rule = "" if line.get_linestyle() == "None" else f'<path d="M-90,0H90"{dashes}/>'
    colour = to_hex(line.get_color())
    return (
        f'<svg viewBox="-90 -60 180 120" fill="{colour}" stroke="{colour}" stroke-width="12">'
        f'{rule}<path d="{shape}" {paint}/></svg>'
    )


def _compacted(parent: Element, classes: dict[str, str]) -> Iterator[Element]:
    """Much smaller: no bare groups, metadata or idle digits, and each style once."""
    for child in parent:
        tag = _local(child.tag)
        if tag in ("metadata", "style"):
            continue
        attributes = {_local(key): value for key, value in child.items()}
        if tag not in ("path", "clipPath"):  # nothing refers to other ids, and they would repeat
            attributes.pop("id", None)
        if attributes.get("transform", "").startswith("rotate(-0 "):
            del attributes["transform"]
        for key in _COORDINATES:
            if key in attributes:
                attributes[key] = re.sub(r"(?<=\.\d\d)\d+", "", " ".join(attributes[key].split()))
        if style := attributes.pop("style", ""):
            attributes["class"] = f"s{zlib.crc32(style.encode()):x}"
            classes[attributes["class"]] = style.replace(": ", ":").replace("; ", ";")
        if tag == "g" and not attributes:
            yield from _compacted(child, classes)
            continue
        element = Element(tag, attributes)
        element.text = child.text if tag == "text" else None
        element.extend(_compacted(child, classes))
        yield element


def _local(name: str) -> str:
    return name.rpartition("}")[2]
