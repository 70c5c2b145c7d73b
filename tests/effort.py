"""How hard the property tests try: half as hard in `make test` as in `make test-slow`."""

from hypothesis import HealthCheck, settings

THOROUGH = settings(
    max_examples=100, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
QUICK = settings(THOROUGH, max_examples=50)


def tries(count):
    """Settings for a test that tries this many examples when thorough, and its share of them when quick."""
    return settings(max_examples=count * settings().max_examples // THOROUGH.max_examples)
