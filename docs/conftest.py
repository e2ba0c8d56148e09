"""Skips the page whose examples need onnxruntime, which has no build for Python 3.15 yet."""

from importlib.util import find_spec

collect_ignore = [] if find_spec("onnxruntime") else ["how-to/deployment.md"]
