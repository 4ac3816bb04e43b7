"""The record of how a tokenizer was made, and the checks on it."""
