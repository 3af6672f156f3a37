"""What runs the jobs: the embedded pool, Celery, leases and sweeps."""
