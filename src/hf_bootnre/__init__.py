"""A knowledge base with evidence from plain text, a few seed names and some known facts."""
