"""MAD-GP's settings. docs/best.md describes them."""

from typing import NamedTuple

from madjax.errors import InputError


class Options(NamedTuple):
    votes: float = 0.5  # the mean vote's part in the target; the aggregated answer has the rest
    joint: bool = True  # with targets=auto: let the features help to infer the training labels
    speakers: bool = True  # model and recognise the training speakers
    context: bool = True  # read the neighbouring utterances, and the place in the conversation
    own_threshold: float = 0.5  # how far a speaker's threshold moves from the shared to their own
    strangers: float = 0.2  # the share of utterances, in use, that is expected from new speakers
    landmarks: int = 2048  # the most training utterances that the model keeps and compares with
    kernel_items: int = 1536  # the most training items on which the kernel's weights are fitted
    inner_folds: int = 5  # of the cross-validation that gives probabilities and thresholds

    def check(self) -> None:
        for name, least, most in (
            ("votes", 0, 1),
            ("own_threshold", 0, 1),
            ("strangers", 0.01, 0.99),
            ("landmarks", 1, 8192),
            ("kernel_items", 2, 16_384),
            ("inner_folds", 2, 20),
        ):
            if not least <= (value := getattr(self, name)) <= most:
                raise InputError(
                    f"config.learner.{name} is {value}; it must be from {least} to {most:,}"
                )
