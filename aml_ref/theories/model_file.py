"""Models as JSON. `Atomization.save` and `load_model` of both engines use this format.

    {"format": "aml-atomization", "version": 1, "constants": ..., "chains": ..., "atoms": ...}

"constants" and "chains" are those of a theory file. An atom is the list of its generators, so it
takes one index for each chain that it meets.

>>> signature, atoms = parse_model(format_model(Signature(3, chains=[[0, 1]]), [[0, 2], [1]]))
>>> signature.chains, atoms
(((0, 1), (2,)), [[0, 2], [1]])
"""

import os
import reprlib
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from aml_ref.theories.json_format import check_object, encode_signature, format_object, parse_json
from aml_ref.theories.signature import Signature
from aml_ref.validation import check_integer

FORMAT_NAME = "aml-atomization"
FORMAT_VERSION = 1


def format_model(signature: Signature, generator_lists: list[list[int]]) -> str:
    """Return the JSON of the model whose atoms have these generators.

    >>> format_model(Signature(2), [[0, 1]])
    '{"format":"aml-atomization","version":1,"constants":2,"atoms":[[0,1]]}'
    """
    header: dict[str, object] = {"format": FORMAT_NAME, "version": FORMAT_VERSION}
    return format_object(header | encode_signature(signature) | {"atoms": generator_lists})


def parse_model(content: str | bytes) -> tuple[Signature, list[Any]]:
    """Return the arguments for `Atomization.from_generators`, which validates the atoms.

    >>> parse_model('{"format": "aml-atomization", "version": 2}')
    Traceback (most recent call last):
    ValueError: "version" is 2, but this release reads versions up to 1; upgrade algebraic-ml
    """
    fields = parse_json(content)
    if not isinstance(fields, dict) or fields.get("format") != FORMAT_NAME:
        raise ValueError(f'a model is a JSON object whose "format" is "{FORMAT_NAME}"')
    # The version comes first, since a later one may have other keys.
    version = check_integer('"version"', fields.get("version"), minimum=1)
    if version > FORMAT_VERSION:
        raise ValueError(
            f'"version" is {version}, but this release reads versions up to {FORMAT_VERSION}; '
            "upgrade algebraic-ml"
        )
    check_object("a model", fields, ["chains", "atoms"], other_keys=["format", "version"])
    if "atoms" not in fields:
        raise ValueError('the key "atoms" is missing')
    for key in ("chains", "atoms"):
        for index, item in enumerate(fields.get(key, [])):
            if not isinstance(item, list):
                raise ValueError(f'"{key}"[{index}] must be a list, not {reprlib.repr(item)}')
    return Signature(fields["constants"], fields.get("chains", [])), fields["atoms"]


def read_model[Model](
    path: str | os.PathLike[str], from_generators: Callable[[Signature, list[Any]], Model]
) -> Model:
    """Return the model in the file at `path`, as an engine's `from_generators` builds it."""
    content = Path(path).read_bytes()
    try:
        return from_generators(*parse_model(content))
    except (TypeError, ValueError) as error:
        raise ValueError(f"cannot read a model from {os.fspath(path)!r}: {error}") from None


def write_model(
    path: str | os.PathLike[str], signature: Signature, generator_lists: list[list[int]]
) -> None:
    """Write a model to `path`. An existing file is replaced only by a complete new one."""
    content = format_model(signature, generator_lists) + "\n"
    target = Path(path)
    if not target.is_file():
        target.write_text(content, encoding="ascii", newline="\n")
        return
    target = target.resolve()
    with tempfile.TemporaryDirectory(dir=target.parent) as directory:
        temporary_path = Path(directory, target.name)
        temporary_path.write_text(content, encoding="ascii", newline="\n")
        shutil.copymode(target, temporary_path)
        temporary_path.replace(target)
