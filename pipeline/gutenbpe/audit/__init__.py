"""The commands that check a build: audit, with or without a rebuild, check and trace."""
