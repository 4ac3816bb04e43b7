"""Byte-level BPE: training, encoding and the files that hold their results."""
