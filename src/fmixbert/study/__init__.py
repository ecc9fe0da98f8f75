"""Comparing methods: which cells there are, what each may see, and how their scores add up."""
