"""From files on disk to the one prepared form, and its splits."""
