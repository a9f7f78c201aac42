"""What is fair, and whether a model is. Arrays go in, and plain results come out."""
