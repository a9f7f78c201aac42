"""One module per built-in dataset. docs/extending.md says what each defines."""
