"""Draws the ratios that have a target above 1, on a logarithmic axis."""
import math
from html import escape

from harness import Ratio

LEFT, DECADE, ROW = 430, 190, 22


def draw(ratios: list[Ratio]) -> str:
    rows = [ratio for ratio in ratios if ratio.target > 1]
    height = ROW * (len(rows) + 3)

    def x(value: float) -> float:
        return round(LEFT + DECADE * math.log10(value), 1)

    shapes = [
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LEFT}" y="15">Times as fast as the peer. The black mark is the target.</text>',
    ]
    for tick in (1, 2, 5, 10, 20, 50):
        shapes += [
            f'<path d="M{x(tick)} {ROW}V{height - ROW}" stroke="#ccc"/>',
            f'<text x="{x(tick)}" y="{height - 6}" text-anchor="middle">{tick}</text>',
        ]
    for number, row in enumerate(rows):
        top = ROW * (number + 1) + 8
        colour = "#2a7ab0" if row.value >= row.target else "#d08030"
        shapes += [
            f'<text x="{LEFT - 8}" y="{top + 12}" text-anchor="end">{escape(row.name)} ({escape(row.peer)})</text>',
            f'<path d="M{LEFT} {top + 8}H{x(row.value)}" stroke="{colour}" stroke-width="14"/>',
            f'<path d="M{x(row.target)} {top - 1}v18" stroke="black" stroke-width="2"/>',
            f'<text x="{x(max(row.value, row.target)) + 6}" y="{top + 12}">{row.value:.1f}</text>',
        ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="860" height="{height}" font-family="sans-serif" font-size="12">',
            *shapes,
            "</svg>\n",
        ]
    )
