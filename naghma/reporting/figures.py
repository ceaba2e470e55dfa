"""The report's charts as files that stand alone, each under a title."""

from xml.etree import ElementTree

from markupsafe import Markup

from naghma.labelling.result import Labelling
from naghma.reporting.evaluation import Evaluation
from naghma.reporting.plots import plot_charts
from naghma.reporting.rendering import words

_TITLES = {
    "confusion": "Confusion matrix",
    "map": "Map of the recordings (t-SNE)",
    "profiles": "Pitch profile",
    "lengths": "Accuracy against input length",
    "training": "Training loss",
    "label_curve": "Accuracy against the number of labels",
}
_TITLE_HEIGHT, _LETTER_WIDTH = 32, 9
_FRAME = Markup(
    '<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="system-ui, sans-serif">'
    '<title>{title}</title><rect width="100%" height="100%" fill="#fff"/>'
    '<text x="10" y="21" font-size="15" font-weight="600">{title}</text>'
    '<svg y="{top}" width="{chart_width}" height="{chart_height}">{chart}</svg></svg>'
)


def titled_charts(labelling: Labelling, evaluation: Evaluation) -> dict[str, str]:
    """SVG documents by a name that a file can have."""
    charts = {}
    for kind, own in plot_charts(labelling, evaluation).items():
        for number, (subject, chart) in enumerate(own.items(), 1):
            title = _TITLES.get(kind, words(kind))
            if subject != "recordings":
                title += f": {subject if kind == 'profiles' else words(subject).lower()}"
            # Numbered, since a class's name need not be one that a file can have.
            charts[f"{kind}-{number}" if len(own) > 1 else kind] = _titled(chart, title)
    return charts


def _titled(chart: Markup, title: str) -> str:
    width, height = map(float, ElementTree.fromstring(chart).attrib["viewBox"].split()[2:])
    sizes = {"width": max(width, _LETTER_WIDTH * len(title)), "height": height + _TITLE_HEIGHT, "top": _TITLE_HEIGHT}
    return str(_FRAME.format(title=title, chart=chart, chart_width=width, chart_height=height, **sizes))
