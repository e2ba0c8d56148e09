"""The inputs of the format 1 fixtures, by arithmetic, so that no library's generator matters."""

import numpy as np
import pandas as pd

row = np.arange(36)
TABLE = pd.DataFrame(
    {
        "id": row + 100,
        "size": np.where(row % 7 == 3, np.nan, row * 37 % 41 / 4),
        "count": row * 5 % 13,
        "flag": row % 5 < 2,
        "when": pd.Timestamp("2020-01-01") + pd.to_timedelta(row * 11 % 29, "D"),
        "wait": pd.to_timedelta(row * 3 % 17, "min"),
        "large": 2**60 + row * 7 % 5,
        "colour": [None if i % 9 == 4 else ["red", "blue", "green"][i * i % 7 % 3] for i in row],
        "same": 1,
    }
)
LABELS = np.array(["a", "b", "c"])[(TABLE["count"] // 5 + TABLE["flag"]) % 3]
WHOLE = TABLE[["count", "flag", "when"]].assign(shape=np.array(["round", "flat"])[row * 3 % 7 % 2])

image, down, across, channel = np.indices((12, 9, 8, 3))
IMAGES = ((image * 31 + down * down * 7 + across * channel * 13) % 64).astype(np.uint8)
IMAGES += np.uint8(150) * (np.where(image % 2, down, across) == image // 2 + 1)

ROW = np.arange(90)
VOTERS = pd.DataFrame({"a": ROW % 3, "b": ROW // 3 % 4 + (ROW > 70) * ROW})
TOWNS = VOTERS.assign(town=[f"town {n % 3 if n % 2 else n % 52}" for n in ROW])
TOWNS["reply"] = np.array(["Yes", "YES", "?", "no"])[ROW * ROW // 5 % 4]
RESUMED = {"voters": VOTERS, "towns": TOWNS}
"""Tables that are now taken in another way: equal rows that disagree, and rare values."""
VOTES = ROW * ROW // 7 % 2

CASES = {
    "table": ({"class_weight": {"a": 2.0}}, TABLE, LABELS),
    "misses": ({"readout": "misses", "embedding": "plain"}, WHOLE, LABELS == "a"),
    "paper": ({"preset": "paper"}, WHOLE, LABELS),
    "images": ({}, IMAGES, np.arange(12) % 2),
    "pixels": ({"embedding": "plain"}, IMAGES[:, :5, :5, 0], np.arange(12) % 2),
}
