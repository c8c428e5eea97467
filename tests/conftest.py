import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--long", action="store_true", help="simulate 16 times as much in sampler tests"
    )


@pytest.fixture
def effort(request):
    """The factor by which statistical tests multiply their simulation size."""
    return 16 if request.config.getoption("--long") else 1
