"""Grids of runs: their schema, the catalogue of public ones, and users' own tables."""
