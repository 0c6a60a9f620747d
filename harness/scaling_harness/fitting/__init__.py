"""From a law, an objective and some runs to a Problem, and from that to a Fit."""
