"""The path of the sample book, which is installed with the package."""

from pathlib import Path

SAMPLE_BOOK = Path(__file__).with_name("sample.txt")
