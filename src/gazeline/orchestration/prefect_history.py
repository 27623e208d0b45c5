"""Take a person's name out of the history that Prefect keeps in a workspace."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

from gazeline.storage.config import layout

_REPLACEMENT = "This message named someone who has been forgotten."
# A stage's words reach its task's log and, if it fails, the message of each state that follows.
_MESSAGE_TABLES = ("log", "task_run_state", "flow_run_state")


def erase_name(workspace: Path, name: str) -> None:
    """Blank each message that has `name`, and delete each event that repeats one.

    Prefect has no call for this. SQLite's locks make it safe beside a running server.
    """
    path = workspace / layout.PREFECT / "prefect.db"
    if not path.exists():
        return
    spellings = "|".join(re.escape(text) for text in {name, json.dumps(name)[1:-1]})
    # The name must stand alone, or one such as 007 would be found in every id and time.
    pattern = re.compile(rf"(?:\\n|(?<![0-9A-Za-z]))(?:{spellings})(?![0-9A-Za-z])")

    def names_them(text: str | None) -> bool:
        return text is not None and pattern.search(text) is not None

    with closing(sqlite3.connect(path, timeout=60)) as database:
        database.create_function("names_them", 1, names_them)
        tables = {table for (table,) in database.execute("SELECT name FROM sqlite_master")}
        with database:
            for table in tables.intersection(_MESSAGE_TABLES):
                query = f"UPDATE {table} SET message = ? WHERE names_them(message)"
                database.execute(query, [_REPLACEMENT])
            if "events" in tables:
                naming = "SELECT id FROM events WHERE names_them(payload) OR names_them(resource)"
                database.execute(f"DELETE FROM event_resources WHERE event_id IN ({naming})")
                database.execute(f"DELETE FROM events WHERE id IN ({naming})")
        # Until these two, the old text stays in the file's free pages and in its write-ahead log.
        database.execute("VACUUM")
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
