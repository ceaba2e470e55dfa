"""Parameters of the melody method."""

from pydantic import Field

from naghma.settings.base import Section


class Melody(Section):
    """How ragas, dastgahs and makams are described, and how their tonics are found."""

    delay_s: float = Field(default=0.4, ge=0.05, le=10)
    """The delay of the time-delayed pitch surfaces."""
    phrase_s: float = Field(default=4.0, ge=0.5, le=30)
    """How far to each side of a moment a long phrase reaches."""
    phrases: int = Field(default=600, ge=8)
    """How many of the archive's phrases serve as landmarks."""
    dimensions: int = Field(default=256, ge=2)
    """How many principal components of the description are kept. Whitening then leaves at most 128."""
    tonic_neighbours: int = Field(default=15, ge=1)
    """How many similar pieces vote on a tonic."""
    check_tonics: bool = True
    """Whether a given tonic that the melody plainly contradicts is set aside in labelling. It is still written out."""
