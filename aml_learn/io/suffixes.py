"""The file name suffixes that select a format."""

from pathlib import Path

IMAGE_SUFFIXES = {
    *(".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"),
    *(".pbm", ".pgm", ".pnm", ".ppm"),
}
UNSUPPORTED_SUFFIXES = {".json", ".zip", ".npy", ".pkl", ".feather"}


def get_format_suffix(path: Path) -> str:
    """Return the lower-case suffix of `path`, ignoring a final .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix
