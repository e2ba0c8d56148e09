"""One module per subcommand: its arguments, its help text and its top-level steps.

`aml --help` imports all of these modules. To keep it quick, they import NumPy and everything that
depends on it inside their functions. Only commands that train or score import scikit-learn.
"""
