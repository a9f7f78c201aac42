"""From stored runs, or a table of scores, to all that a table or a report shows."""
