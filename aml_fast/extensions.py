"""Importing one of several builds of an extension module, each for its own instruction set."""

import importlib.util
import sys
from types import ModuleType


def import_build(package: str, build: str, name: str) -> ModuleType:
    """Import the extension file `build` of `package` as its submodule `name`."""
    build_spec = importlib.util.find_spec(f"{package}.{build}")
    spec = build_spec and importlib.util.spec_from_file_location(
        f"{package}.{name}", build_spec.origin
    )
    if spec is None or spec.loader is None:
        raise ImportError(f"{package} is not built; run `pip install .` (no module {build})")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    setattr(sys.modules[package], name, module)
    spec.loader.exec_module(module)
    return module
