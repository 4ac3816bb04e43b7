"""Measures of a tokenizer, and the page that shows them."""
