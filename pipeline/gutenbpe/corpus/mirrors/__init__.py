"""Finding, fetching and keeping downloads."""
