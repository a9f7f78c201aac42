"""Classifiers that stay accurate and fair at an unseen site. docs/python.md lists the public API."""
