"""The settings that reach the kernels, already checked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

Sign = Literal["auto", "positive", "negative", "free"]
Side = Literal["both", "past"]
Solver = Literal["native", "cvxpy"]
#: ∇ln p at (sample, variable) states, or the wish to have it estimated.
Score = Callable[[Any], Any] | Literal["estimate"]


@dataclass(frozen=True)
class IrfOptions:
    alpha: float = 0.05
    sign: Sign = "auto"
    #: λ in the data's units, or None to choose it in each cell.
    smoothing: float | None = None
    #: E₀ in the data's units. It replaces ``smoothing``.
    max_roughness: float | None = None
    side: Side = "both"
    solver: Solver = "native"
    #: Takes g, a cvxpy expression in the data's units, and returns cvxpy constraints.
    constraints: Callable[[Any], Any] | None = None
    bootstrap: int = 0
    seed: int = 0


@dataclass(frozen=True)
class ResponseOptions:
    alpha: float = 0.05
    standardize: bool = False
    #: Whether empty and constant elements leave the state, and short gaps are filled.
    network: bool = False
    score: Score | None = None
