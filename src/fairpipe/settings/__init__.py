"""Typed, strict settings. Nothing here imports torch or pandas."""
