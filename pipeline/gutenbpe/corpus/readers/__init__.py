"""The one reader of users' text, for the stages, the commands and `train_files`."""
