"""Real parts for tests and benchmarks: loop devices, the daemon, Prometheus."""
