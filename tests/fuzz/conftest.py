"""`make fuzz` runs these tests on many new inputs. The suite runs them on a few seeded ones."""

import os

from hypothesis import HealthCheck, settings

settings.register_profile(
    "fuzz",
    derandomize=False,
    deadline=None,
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "2000")),
    suppress_health_check=list(HealthCheck),
)
