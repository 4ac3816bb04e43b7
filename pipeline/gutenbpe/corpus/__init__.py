"""The text to train on: reading it, curating it, and sharing it out to the splits."""
