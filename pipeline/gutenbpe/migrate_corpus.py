"""Converts the splits that older releases stored."""


def group_of_ungrouped_entry(section_name: str) -> str:
    """Name the group of a document in a split of release 0.1.0, which stored no groups."""
    return "books" if section_name else "files"
