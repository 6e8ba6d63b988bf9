import pytest

from tests.labels.samples import ANALYSES


@pytest.fixture(params=ANALYSES)
def analyse(request):
    """Each analysis in turn, as a function of a pair of series."""
    return ANALYSES[request.param]
