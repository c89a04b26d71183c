import pytest


@pytest.fixture
def length(request):
    """`length(short, full)` picks how long a drill runs."""
    return lambda short, full: full if request.config.getoption("--full-drills") else short
