"""What a frozen bias model is allowed to see."""

from typing import NamedTuple


class FromIds(NamedTuple):
    """Only who labels whom. Without the annotator, the model predicts the aggregated label."""

    annotator: bool = True
    speaker: bool = True


class FromStreams(NamedTuple):
    """Only some of the features."""

    streams: str = "*speech*"  # comma-separated names or patterns
