"""Running work: jobs, the embedded pool, Celery, schedules, sources and alerts."""
