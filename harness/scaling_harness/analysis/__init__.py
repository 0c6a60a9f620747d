"""Statistics and decisions drawn from fits and scores. Nothing here reads or writes files."""
