"""Named data sets, readers, the generator and splits."""
