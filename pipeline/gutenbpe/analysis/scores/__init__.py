"""The figures that every tokenizer is scored by."""
