"""All that only files of earlier releases need: model formats 1 and 2, and old checkpoints."""
