"""Drawn images with planted cues, written in each dataset's official layout."""
