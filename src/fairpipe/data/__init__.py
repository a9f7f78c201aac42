"""From a user's table or images to the one prepared form, its splits and stored outputs."""
