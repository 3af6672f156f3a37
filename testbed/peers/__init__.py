"""Independent implementations that timings and tests compare against."""
