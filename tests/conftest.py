import os
import signal

from hypothesis import HealthCheck, settings

os.environ["MPLBACKEND"] = "Agg"
# A background job starts with Ctrl-C ignored, and the tests that press it would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
