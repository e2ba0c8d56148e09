"""From files and command-line options to the X and y of an estimator."""
