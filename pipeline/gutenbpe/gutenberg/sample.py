"""Where the sample book is. It has a folder of its own, so that it is in no stage's fingerprint."""

from pathlib import Path

SAMPLE_BOOK = Path(__file__).with_name("sample.txt")
