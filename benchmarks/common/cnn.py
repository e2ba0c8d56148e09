"""A small convolutional network, as a baseline for images. It needs PyTorch."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.utils.class_weight import compute_class_weight
from torch import nn

BATCH_SIZE = 32
MIN_STEPS = 150
"""A few epochs of 50 images would end before the network has learned anything."""


@dataclass
class SmallCNN(BaseEstimator):  # type: ignore[misc]
    """Two convolutions and two dense layers, trained by AdamW on a one-cycle schedule."""

    channels: int = 16
    dropout: float = 0.3
    learning_rate: float = 0.003
    weight_decay: float = 0.01
    epochs: int = 15
    shift: int = 1
    """Each batch is shifted by up to this many pixels."""
    class_weight: str | None = None
    random_state: int = 0

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Train the network on images `X` and labels `y`."""
        torch.set_num_threads(1)
        torch.manual_seed(self.random_state)
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.mean_, self.scale_ = float(X.mean()), float(X.std())
        images, targets = self._to_tensor(X), torch.as_tensor(labels)
        weights = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
        loss = nn.CrossEntropyLoss(torch.as_tensor(weights, dtype=torch.float32))
        self.network_ = network = self._build_network(*images.shape[1:])
        step_count = max(MIN_STEPS, math.ceil(self.epochs * len(X) / BATCH_SIZE))
        optimizer = torch.optim.AdamW(
            network.parameters(), weight_decay=self.weight_decay, fused=True
        )
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, self.learning_rate, step_count)
        permutations = [
            torch.randperm(len(X)) for _ in range(math.ceil(step_count * BATCH_SIZE / len(X)))
        ]
        padded = nn.functional.pad(images, [self.shift] * 4, "replicate")
        height, width = images.shape[2:]
        for batch in torch.cat(permutations).split(BATCH_SIZE)[:step_count]:
            top, left = torch.randint(2 * self.shift + 1, [2]).tolist()
            optimizer.zero_grad()
            shifted = padded[batch, :, top : top + height, left : left + width]
            loss(network(shifted), targets[batch]).backward()
            optimizer.step()
            schedule.step()
        network.eval()
        return self

    def predict(self, X: np.ndarray) -> Any:
        """Return the label with the highest score for each image."""
        with torch.no_grad():
            scores = torch.cat(
                [self.network_(batch) for batch in self._to_tensor(X).split(BATCH_SIZE)]
            )
        return self.classes_[scores.argmax(dim=1).numpy()]

    def _to_tensor(self, X: np.ndarray) -> torch.Tensor:
        """Return standardized images, of shape (n_images, n_channels, height, width)."""
        scaled = (X.reshape(*X.shape[:3], -1).astype(np.float32) - self.mean_) / self.scale_
        return torch.as_tensor(scaled).permute(0, 3, 1, 2)

    def _build_network(self, channel_count: int, height: int, width: int) -> nn.Module:
        """Return the untrained network for images of this shape."""

        def build_block(inputs: int, outputs: int) -> list[nn.Module]:
            convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
            return [convolution, nn.MaxPool2d(2), nn.BatchNorm2d(outputs), nn.ReLU()]

        network = nn.Sequential(
            *build_block(channel_count, self.channels),
            *build_block(self.channels, 2 * self.channels),
            nn.Flatten(),
            nn.Linear(2 * self.channels * (height // 4) * (width // 4), 128),
            nn.ReLU(),
            nn.Dropout(self.dropout),
            nn.Linear(128, len(self.classes_)),
        )
        return network.to(memory_format=torch.channels_last)
