"""Running work: jobs, the embedded pool, Celery, schedules, sources and alerts."""

import gc
import os

# Work scales by jobs and kernel threads; a BLAS pool in each process would only fight them.
for _library in ("OPENBLAS", "OMP", "MKL", "NUMBA"):
    os.environ.setdefault(f"{_library}_NUM_THREADS", "1")
os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")

# By default, imports and a book's many small objects have every library searched for cycles.
gc.set_threshold(20_000)
