"""Parameters of the stages that score a run and describe it."""

from pydantic import Field, PositiveInt

from naghma.settings.base import Section


class Evaluate(Section):
    """Scores against known labels, and the map."""

    draws: int = Field(10, ge=1)
    """How many draws of labels are scored, where `catalog.labels_per_class` or `label_counts` is set."""
    label_counts: tuple[PositiveInt, ...] = ()
    """Plot accuracy at each of these numbers of labels a class, such as `[1, 2, 5, 10]`."""
    map_points: int = Field(1000, ge=0, le=5000)
    """The most recordings drawn on the t-SNE map. 0 draws no map."""
    calibration_bins: int = Field(10, ge=1)
    """How many equal bins of confidence the calibration error is measured in."""


class Report(Section):
    """The HTML report."""

    rows: int = Field(10, ge=1)
    """The most rows that a list of recordings shows on the page. The CSV files hold them all."""
