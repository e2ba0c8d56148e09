"""The `aml` command.

- `commands` has one module per subcommand, `inputs` turns files and options into X and y, and
  `reports` formats results as text or JSON.
- Results go to stdout and messages to stderr, both through `output`, which escapes control
  characters.
- A user error is a `ValueError` or an `OSError`, which `main` prints as one line.
- The keys of `--json` are a public interface, so each is written as a literal.
"""
