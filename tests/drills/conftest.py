import pytest

from tests.drills.crowd import running_drill


@pytest.fixture
def length(request):
    """`length(short, full)` picks how long a drill runs."""
    return lambda short, full: full if request.config.getoption("--full-drills") else short


@pytest.fixture(scope="module")
def drill(request, tmp_path_factory):
    is_full = request.config.getoption("--full-drills")
    with running_drill(tmp_path_factory.mktemp("crowd"), is_full) as running:
        yield running
