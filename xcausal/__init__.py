"""What drives what, where, and with what delay."""

from xcausal import accessor as accessor
from xcausal import datasets, simulate
from xcausal._version import __version__
from xcausal.analyses.dynamics import dynamics
from xcausal.analyses.experiments import perturb, sensitivity, strength
from xcausal.analyses.fdr import fdr
from xcausal.analyses.field import field_response
from xcausal.analyses.granger import granger
from xcausal.analyses.irf import irf
from xcausal.analyses.rebuild import rebuild
from xcausal.analyses.regions import regions
from xcausal.analyses.response import response
from xcausal.display.plot import plot
from xcausal.display.report import Summary
from xcausal.display.summary import summary
from xcausal.labels.flags import decode

__all__ = [
    "Summary",
    "__version__",
    "datasets",
    "decode",
    "dynamics",
    "fdr",
    "field_response",
    "granger",
    "irf",
    "perturb",
    "plot",
    "rebuild",
    "regions",
    "response",
    "sensitivity",
    "simulate",
    "strength",
    "summary",
]
