"""Builds the JSON dashboards. Run `python -m dashboards.generator` from the top of the repository."""
