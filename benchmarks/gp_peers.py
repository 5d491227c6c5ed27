"""GPyTorch's models on `benchmarks.gp_speed`'s arrays, in a process of their own.

python -m benchmarks.gp_peers ARRAYS MODEL GOAL SECONDS

A model trains until its R² on the test items reaches GOAL, or for SECONDS. It prints its best R²,
and the time that it spent on looking at the test items, but for the last look.
"""

import json
import sys
import time
from collections.abc import Iterator
from itertools import count
from typing import Any

import gpytorch
import numpy as np
import torch
from gpytorch import kernels, variational
from gpytorch.distributions import MultivariateNormal

_INDUCING, _BATCH, _BATCHES_A_LOOK = 1024, 1024, 8


def radial_kernel(width: int) -> Any:
    """With a length for each of the two streams, which starts at the usual distance."""
    parts = [kernels.RBFKernel(active_dims=own) for own in torch.arange(width).chunk(2)]
    for part in parts:
        part.lengthscale = width**0.5
    return kernels.ScaleKernel(kernels.ProductKernel(*parts))


class Regression(gpytorch.models.ExactGP):
    def __init__(self, x: torch.Tensor, y: torch.Tensor, sparse: bool) -> None:
        super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood())
        self.kernel = radial_kernel(x.shape[1])
        if sparse:
            points = x[:_INDUCING].clone()
            self.kernel = kernels.InducingPointKernel(self.kernel, points, self.likelihood)
            self.kernel.inducing_points.requires_grad_(False)

    def forward(self, x: torch.Tensor) -> Any:
        return MultivariateNormal(x.new_zeros(len(x)), self.kernel(x))


class Variational(gpytorch.models.ApproximateGP):
    def __init__(self, points: torch.Tensor) -> None:
        belief = variational.NaturalVariationalDistribution(len(points))
        super().__init__(variational.VariationalStrategy(self, points, belief, False))
        self.kernel = radial_kernel(points.shape[1])
        self.likelihood = gpytorch.likelihoods.GaussianLikelihood()

    def forward(self, x: torch.Tensor) -> Any:
        return MultivariateNormal(x.new_zeros(len(x)), self.kernel(x))


def whole_steps(x: torch.Tensor, y: torch.Tensor, sparse: bool) -> Iterator[Any]:
    """The model before each step of Adam on the marginal likelihood."""
    model = Regression(x, y, sparse)
    likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    # Lengths are in the features' units, and need far longer steps than variances.
    optimiser = torch.optim.Adam(_by_scale(model, x.shape[1]))
    while True:
        yield model
        model.train().zero_grad()
        (-likelihood(model(x), y)).backward()
        optimiser.step()


def batch_steps(x: torch.Tensor, y: torch.Tensor) -> Iterator[Any]:
    """Natural gradients for the inducing values, and Adam for the rest."""
    model = Variational(x[:_INDUCING].clone())
    bound = gpytorch.mlls.VariationalELBO(model.likelihood, model, len(x))
    natural = gpytorch.optim.NGD(model.variational_parameters(), len(x))
    optimiser = torch.optim.Adam(_by_scale(model, x.shape[1]))
    for step in count(1):
        rows = torch.randperm(len(x))[:_BATCH]
        natural.param_groups[0]["lr"] = min(2 / (step + 1), 1)
        model.train().zero_grad()
        (-bound(model(x[rows]), y[rows])).backward()
        natural.step()
        optimiser.step()
        if step % _BATCHES_A_LOOK == 0:
            yield model


def _by_scale(model: Any, width: int) -> list[dict[str, Any]]:
    return [
        {"params": [weight], "lr": 0.15 * width**0.5 if "lengthscale" in name else 0.3}
        for name, weight in model.named_hyperparameters()
        if weight.requires_grad
    ]


def main(arrays: str, name: str, goal: str, seconds: str) -> None:
    torch.manual_seed(0)
    stored = np.load(arrays)
    values, answers = (torch.from_numpy(stored[key]) for key in ("values", "answers"))
    size = int(stored["training"])
    values = (values - values[:size].mean(0)) / values[:size].std(0)
    answers = (answers - answers[:size].mean()) / answers[:size].std()
    x, y = values[:size], answers[:size]
    start, best, looks = time.perf_counter(), -np.inf, []
    for model in batch_steps(x, y) if name == "SVGP" else whole_steps(x, y, name == "SGPR"):
        before = time.perf_counter()
        with torch.no_grad(), gpytorch.settings.skip_posterior_variances():
            errors = model.eval()(values[size:]).mean - answers[size:]
        best = max(best, float(1 - errors.square().mean() / answers[size:].var(correction=0)))
        looks.append(time.perf_counter() - before)
        if best >= float(goal) or before - start - sum(looks[:-1]) > float(seconds):
            break
    print(json.dumps([best, sum(looks[:-1])]))


if __name__ == "__main__":
    # At these sizes Cholesky's method is more exact than conjugate gradients.
    with gpytorch.settings.max_cholesky_size(4096):
        main(*sys.argv[1:])
