"""Export of a fitted model to formats that run without this library."""
