"""Call records: what is kept of each call, in a database that several workers may share."""

from antiphon.server.records.store import Records

__all__ = ["Records"]
