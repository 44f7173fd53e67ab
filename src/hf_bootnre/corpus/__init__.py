"""Documents, tables, sentences and names. Nothing here imports torch."""
