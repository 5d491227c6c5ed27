"""What made a stream, as stores and runs record it."""

from collections.abc import Sequence
from typing import NamedTuple


class Encoder(NamedTuple):
    """Features are comparable only if all but the names are equal."""

    name: str
    weights: str  # a digest of them, so that a hub name and a folder can be the same encoder
    settings: dict[str, float]
    precision: str = "float32"  # of its matrix products; version 1 does not say
    layers: Sequence[int] = ()  # the width of each layer's summary; none before version 3

    def matches(self, other: Encoder) -> bool:
        return self.serves(other) and other.serves(self)

    def serves(self, learned: Encoder) -> bool:
        """Whether its features hold all that a run learned from. The frames ignore `layers`."""
        own, other = ((e.weights or e.name, e.settings, e.precision) for e in (self, learned))
        return own == other and list(learned.layers) in ([], list(self.layers))

    def __str__(self) -> str:
        details = [f"weights {self.weights[:8]}"] if self.weights else []
        details += [f"{name} {value:g}" for name, value in self.settings.items()]
        details += [self.precision] if self.precision != "float32" else []
        details += [f"{len(self.layers)} layers kept"] if self.layers else []
        return self.name + (f" ({', '.join(details)})" if details else "")
