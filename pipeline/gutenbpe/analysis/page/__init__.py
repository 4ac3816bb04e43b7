"""reports/index.html: one file that holds its own styles, script and data."""
