"""The dependence tree over affects, drawn beside the paper's."""

import io
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from madjax.aggregation.chow_liu import shared_tree
from madjax.answers.labels import distinct_sets
from madjax.answers.votes import VoteTable

Edges = set[frozenset[str]]

_ROOT = "anger"
_PAPER_CHILDREN = {
    "anger": ("happiness", "surprise", "fear"),
    "happiness": ("fondness", "disgust", "sadness"),
    "fear": ("shame",),
    "disgust": ("relief",),
    "relief": ("excitement",),
}
PAPER_EDGES: Edges = {
    frozenset((parent, child)) for parent, children in _PAPER_CHILDREN.items() for child in children
}


def tree_edges(table: VoteTable) -> Edges:
    tree = shared_tree(*distinct_sets(table.votes.chosen))
    children, parents = (table.classes[part[0, 1:]] for part in tree)
    return {frozenset(edge) for edge in zip(children, parents, strict=True)}


def draw_trees(edges: Edges) -> bytes:
    """A PNG."""
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    ours, paper = figure.subplots(1, 2)
    _draw(ours, "From all votes", edges, PAPER_EDGES)
    _draw(paper, "The paper's Figure 1", PAPER_EDGES, edges)
    figure.supxlabel(f"Solid edges are in both trees: {len(edges & PAPER_EDGES)} of {len(edges)}")
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110)
    return image.getvalue()


def _draw(axes: Axes, title: str, edges: Edges, others: Edges) -> None:
    where = _layout(edges, [_ROOT], 0)
    for edge in edges:
        xs, ys = zip(*(where[name] for name in edge), strict=True)
        axes.plot(xs, ys, "C0-" if edge in others else "C1--")
    for name, (x, y) in where.items():
        box = {"boxstyle": "round", "facecolor": "white", "edgecolor": "#47515f"}
        axes.text(x, y, name, ha="center", va="center", bbox=box)
    axes.set_title(title)
    axes.margins(0.14, 0.1)
    axes.axis("off")


def _layout(edges: Edges, path: Sequence[str], left: float) -> dict[str, tuple[float, float]]:
    """Places the subtree at the end of `path`: leaves side by side, each parent above them."""
    node = path[-1]
    where: dict[str, tuple[float, float]] = {}
    children = sorted(name for edge in edges if node in edge for name in edge if name not in path)
    start = left
    for child in children:
        where |= _layout(edges, [*path, child], start)
        start = max(x for x, _ in where.values()) + 1
    return where | {node: ((left + max(start - 1, left)) / 2, -len(path))}
