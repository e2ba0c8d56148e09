"""`python -m aml_learn` is the `aml` command."""

from aml_learn.cli.main import main

if __name__ == "__main__":
    main()
