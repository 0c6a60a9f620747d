"""Finished cells, stored under a hash of all that decides them."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from scaling_harness.errors import HarnessError
from scaling_harness.files import cache_folder
from scaling_harness.studies.cells import Row


class CellCache:
    """Each `put` is one transaction, so a study that is killed loses only the cells in flight."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.execute("PRAGMA synchronous = OFF")  # survives a killed process, and is quick
        connection.execute("CREATE TABLE IF NOT EXISTS cells (key TEXT PRIMARY KEY, rows TEXT)")

    def get(self, key: str) -> str | None:
        """A cell's rows, as JSON: far less memory than they would take as dicts."""
        found = self._connection.execute("SELECT rows FROM cells WHERE key = ?", (key,)).fetchone()
        return None if found is None else str(found[0])

    def put(self, cells: dict[str, list[Row]]) -> dict[str, str]:
        """Store the cells, and return them as `get` would."""
        texts = {key: json.dumps(rows) for key, rows in cells.items()}
        # A fit that raised may have run out of memory or lost its worker, so it is tried again.
        kept = [
            k for k, rows in cells.items() if rows[0]["status"] != "failed" or "params" in rows[0]
        ]
        with self._connection:
            insert = "INSERT OR REPLACE INTO cells VALUES (?, ?)"
            self._connection.executemany(insert, [(key, texts[key]) for key in kept])
        return texts


@contextmanager
def open_cache(on_disk: bool) -> Iterator[CellCache]:
    path = cache_folder() / "cells.sqlite"
    try:
        if on_disk:
            path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise HarnessError(
            f"Cannot create the cache {path.parent}: {error.strerror}. Set SCALING_HARNESS_CACHE."
        ) from error
    try:
        with closing(sqlite3.connect(path if on_disk else ":memory:", timeout=60)) as connection:
            yield CellCache(connection)
    except sqlite3.Error as error:
        raise HarnessError(
            f"Cannot use the cache {path}: {error}. Delete it, or set SCALING_HARNESS_CACHE."
        ) from error
