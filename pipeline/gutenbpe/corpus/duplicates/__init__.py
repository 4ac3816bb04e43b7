"""Finds and drops the copies among the documents of all the splits."""
