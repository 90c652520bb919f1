"""Generates deploy/runners from the roles' declarations. `make deploy` runs it."""
