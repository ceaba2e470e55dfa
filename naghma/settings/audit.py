"""Parameters of the audit."""

from pydantic import Field

from naghma.settings.base import Section


class Audit(Section):
    """Wrong labels, copies, and what to label next."""

    copies: bool = True
    """Look for the same audio in another encoding. Files with the same bytes are always found."""
    references: int = Field(3000, ge=10)
    """The most labelled recordings that labels are judged against."""
    queue: int = Field(200, ge=0)
    """How many passages the review page lists under Label next."""
