"""Compares a session with SmartPerf's export of the same capture."""

import gzip
import sqlite3
import tempfile
from collections import Counter

from harness import reference, run


class Comparison:
    def __init__(self, route, capture, expected):
        self.place, self.session = route.place, capture
        self.said = route.load(reference(f"openharmony/{capture}"), capture).stderr
        self.export = sqlite3.connect(":memory:")
        self.export.deserialize(gzip.decompress(reference(f"openharmony/expected/{expected}.db.gz").read_bytes()))
        self.export.text_factory = lambda text: text.decode(errors="replace")
        self.own_export = sqlite3.connect(":memory:")
        with tempfile.NamedTemporaryFile() as file:
            run("export", "--session", capture, "--format", "sqlite", "--output", file.name, *self.place.where)
            with open(file.name, "rb") as written:
                self.own_export.deserialize(written.read())
        self.own_export.text_factory = self.export.text_factory

    def ours(self, query):
        """Our own SQLite export must give the same."""
        rows = self.place.sql(self.session, query)
        assert Counter(self.own_export.execute(query)) == Counter(rows), query
        return rows

    def theirs(self, query):
        return self.export.execute(query).fetchall()

    def differences(self, query, theirs=None):
        """The rows that only we have, and those that only SmartPerf has."""
        ours, expected = Counter(self.ours(query)), Counter(self.theirs(theirs or query))
        assert expected, f"the export has no rows for: {query}"
        return sorted((ours - expected).elements(), key=repr), sorted((expected - ours).elements(), key=repr)

    def same(self, query, theirs=None):
        extra, lacking = self.differences(query, theirs)
        assert (extra[:5], lacking[:5]) == ([], []), f"{len(extra)} rows too many, {len(lacking)} too few: {query}"

    def filled_tables(self):
        return {
            name
            for (name,) in self.theirs("SELECT name FROM sqlite_master")
            if self.theirs(f"SELECT 1 FROM {name} LIMIT 1")
        }

    def same_columns(self, tables):
        for table in tables:
            query = f"SELECT name FROM pragma_table_info('{table}')"
            assert self.ours(query) == self.theirs(query), table

    def same_constants(self):
        self.same("SELECT * FROM data_type")
        self.same("SELECT * FROM device_info")
        self.same("SELECT * FROM trace_range")
        self.same("SELECT event_name, stat_type, serverity, source FROM stat")
        self.same("SELECT * FROM meta WHERE name NOT IN ('parse_tool', 'tool_version', 'tool_publish_time')")
