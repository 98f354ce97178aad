"""From names, files and arrays to a validated data set, and from there to batches."""
