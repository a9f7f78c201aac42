"""Tables and figures. Nothing here imports torch."""
