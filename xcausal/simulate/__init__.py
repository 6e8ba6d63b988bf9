"""The papers' model systems, whose causal structure is known.

A system's ``run`` gives a Dataset to analyse, and its ``perturb`` measures the true response.
Equation numbers refer to Baldovin, Cecconi and Vulpiani (2020), except in ``filtered`` and
``discrete_weights``, which follow Koutsoyiannis et al. (2022).
"""

from xcausal.simulate.filters import discrete_weights, filtered
from xcausal.simulate.linear import Langevin, Markov, common_driver, one_way_pair
from xcausal.simulate.particles import Particles
from xcausal.simulate.system import System

__all__ = [
    "Langevin",
    "Markov",
    "Particles",
    "System",
    "common_driver",
    "discrete_weights",
    "filtered",
    "one_way_pair",
]
