"""Draws the tables, figures and pages that it is given. It fits and picks nothing."""
