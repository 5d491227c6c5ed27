"""One self-contained page about a set of votes. Plots are inline SVG, so all text stays text."""

import jinja2
import pandas as pd

from madjax.aggregation import Aggregation
from madjax.aggregation.class_result import ClassResult
from madjax.aggregation.ratings import RatingResult
from madjax.pages.templates import templates_of
from madjax.reports.annotators import panels, rating_panels


def render_report(result: Aggregation, title: str, speakers: pd.Series | None = None) -> str:
    """The page's HTML. `speakers` gives the speaker of each item, in the order of the result's."""
    environment = templates_of(__name__)
    sections = [
        (part, _on_classes(environment, part, speakers))
        if isinstance(part, ClassResult)
        else (part, _on_ratings(environment, part, speakers))
        for part in result.parts
    ]
    return environment.get_template("report.html").render(title=title, sections=sections)


def _on_classes(
    environment: jinja2.Environment, result: ClassResult, speakers: pd.Series | None
) -> str:
    classes = panels.commonest_classes(result)
    return environment.get_template("classes.html").render(
        result=result,
        classes=result.agreement.iloc[classes].reset_index().to_dict("records"),
        whole=result.agreement.iloc[-1].to_dict(),
        scatters=panels.annotator_scatters(result),
        profiles=panels.profiles(result, classes),
        together=panels.co_occurrence(result, classes),
        to_whom=[] if speakers is None else panels.who_gives_what(result, classes, speakers),
        review=panels.worth_another_vote(result),
    )


def _on_ratings(
    environment: jinja2.Environment, result: RatingResult, speakers: pd.Series | None
) -> str:
    return environment.get_template("ratings.html").render(
        result=result,
        agreement=result.agreement.iloc[0].to_dict(),
        digits=rating_panels.digits(result),
        scatters=rating_panels.scatters(result),
        profiles=rating_panels.profiles(result),
        by_speaker=None if speakers is None else rating_panels.bias_by_speaker(result, speakers),
        review=panels.top_of_review(result.review, result.ratings),
    )
