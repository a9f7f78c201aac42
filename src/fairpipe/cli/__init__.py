"""The `fairpipe` command."""
