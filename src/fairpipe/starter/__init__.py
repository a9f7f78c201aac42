"""What `fairpipe init` makes of a table: a first config, and advice."""
