"""The results of the subcommands, as text and as JSON."""
