"""Classifiers that stay accurate and fair at an unseen site. Its public part is `api`."""
