"""The results as an SVG bar chart. It has no background, and its colours suit both light and dark pages."""

from collections.abc import Iterator

from bench.figures import FIGURES
from bench.gateways import TENSORZERO
from bench.results import Results, number

INK = "#747c86"
COLOURS = {"ssegate": "#2f81f7", "TensorZero": "#d9822b", "LiteLLM": "#a371f7", "nginx": "#8b949e"}

LEFT, TOP, PANEL = 100, 58, 370
ROW, BAR, TITLE = 19, 13, 36
UNIT = 110  # The length of TensorZero's bar.
LONGEST = 2.2 * UNIT  # A bar that would be longer is drawn broken.


def chart(results: Results) -> str:
    group = TITLE + ROW * len(results.products)
    width, height = LEFT + PANEL * len(results.protocols), TOP + group * len(results.figures)
    shapes = [_text(8, 18, f"Cost on one core, as a multiple of {TENSORZERO.name}'s. Shorter is better.")]
    for column, protocol in enumerate(results.protocols):
        shapes.append(_text(LEFT + PANEL * column, TOP - 12, f"{protocol} upstream", 'font-style="italic"'))
    for row, figure in enumerate(results.figures):
        shapes += _group(results, figure, TOP + group * row)
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" font-family="sans-serif" font-size="13" fill="{INK}">'
    )
    title = f"<title>CPU and memory of {', '.join(results.products)}</title>"
    return "\n".join([opening, title, *shapes, "</svg>\n"])


def _group(results: Results, figure: str, top: float) -> Iterator[str]:
    yield _text(8, top + 12, FIGURES[figure].title, 'font-weight="bold"')
    for row, product in enumerate(results.products):
        y = top + 21 + ROW * row
        style = f'fill="{COLOURS[product]}" font-weight="bold"' if product == "ssegate" else ""
        yield _text(LEFT - 8, y + 11, product, f'text-anchor="end" {style}')
        for column, protocol in enumerate(results.protocols):
            value, ratio = results.value(figure, protocol, product), results.ratio(figure, protocol, product)
            if value is not None and ratio is not None:
                x, length = LEFT + PANEL * column, min(ratio * UNIT, LONGEST)
                yield _bar(x, y, length, COLOURS[product])
                label = f"{number(ratio)}&#215; ({number(value)} {FIGURES[figure].unit})"
                yield _text(x + length + 6, y + 11, label, style)


def _bar(x: float, y: float, length: float, colour: str) -> str:
    if length < LONGEST:
        return f'<path fill="{colour}" d="M{x} {y}h{length:.1f}v{BAR}H{x}z"/>'
    before_break = f"M{x} {y}h{length - 18:.1f}l-6 {BAR}H{x}z"
    after_break = f"M{x + length:.1f} {y}v{BAR}h-18l6 -{BAR}z"
    return f'<path fill="{colour}" d="{before_break}{after_break}"/>'


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{text}</text>'
