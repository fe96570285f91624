"""Recognising a model by its outputs. A pickle's bytes change on reloading, and a function keeps its name."""

import io
from dataclasses import dataclass

import numpy as np

from limesweep.errors import describe
from limesweep.models.probes import N_FIRST, largest_finite, probe_outputs
from limesweep.records import FLOAT32_TOLERANCE, Floats, Predict

# Shares of the largest output. Another host's libraries may round differently; the kernel may hardly.
_SAME_MODEL, SAME_ARITHMETIC = 1e-10, 1e-13


@dataclass(frozen=True)
class ModelFingerprint:
    """Probes and a model's outputs for them, by which another object is known to be the same model.

    Attributes:
        samples: The probes.
        outputs: A row for each probe, with NaN where the model failed.
        float32: Whether the model computes in float32, so that outputs are compared more loosely.
    """

    samples: Floats
    outputs: Floats
    float32: bool

    @classmethod
    def from_bytes(cls, content: bytes) -> "ModelFingerprint":
        """Read a fingerprint from the `content` that `to_bytes` gave, without running code."""
        arrays = np.load(io.BytesIO(content), allow_pickle=False)
        return cls(arrays["samples"], arrays["outputs"], bool(arrays["float32"]))

    def to_bytes(self) -> bytes:
        """Return the fingerprint as a database holds it."""
        content = io.BytesIO()
        np.savez(content, samples=self.samples, outputs=self.outputs, float32=self.float32)
        return content.getvalue()

    def among(self, samples: Floats) -> "ModelFingerprint":
        """Return the fingerprint with only some of its probes, or whole if it has none of them.

        Args:
            samples: The probes that a model is known to survive.
        """
        known = {sample.tobytes() for sample in samples}
        kept = np.array([sample.tobytes() in known for sample in self.samples])
        if not kept.any():
            return self
        return ModelFingerprint(self.samples[kept], self.outputs[kept], self.float32)

    def error(self, predict: Predict) -> str | None:
        """Return why the model `predict` answers none of the first probes, or None if it answers any."""
        if np.isfinite(probe_outputs(predict, self.samples[:N_FIRST])).any():
            return None
        try:
            predict(self.samples[:N_FIRST])
        except Exception as error:
            return describe(error)
        return "the model returned NaN or infinity"

    def difference(self, predict: Predict) -> str | None:
        """Return how a model differs from the fingerprint's, or None if it is the same.

        Probes that either side fails on don't count, so that mending a model doesn't make it another.

        Args:
            predict: The model.
        """
        answered = np.isfinite(self.outputs).any(axis=1)
        outputs = probe_outputs(predict, self.samples[answered])
        if not np.isfinite(outputs).any():
            return None
        if outputs.shape[1] != self.outputs.shape[1]:
            return f"it has {outputs.shape[1]} outputs, not {self.outputs.shape[1]}"
        if gap := self.excess(outputs, self.outputs[answered]):
            return f"its outputs on the stored probe samples differ by up to {gap:.3g}"
        return None

    def excess(self, outputs: Floats, expected: Floats, share: float = _SAME_MODEL) -> float:
        """Return the largest difference where both sides are finite, or 0 if that is only rounding.

        Args:
            outputs: What a model gives now, for any samples.
            expected: What the fingerprint's model gave for them.
            share: How much of the largest output counts as rounding, unless the model computes in float32.
        """
        both = np.isfinite(outputs) & np.isfinite(expected)
        gaps = np.abs(outputs[both] - expected[both])
        # A huge output for one probe far in a tail must not hide differences among the others.
        scales = np.maximum(np.abs(expected[both]), largest_finite(self.outputs[:N_FIRST]))
        tolerance = FLOAT32_TOLERANCE if self.float32 else share
        return float(gaps[gaps > tolerance * scales].max(initial=0))

    def reproduced_by(self, predict: Predict) -> bool:
        """Return whether a function repeats the model's very arithmetic, and fails where the model does.

        Args:
            predict: The tree kernel.
        """
        outputs = probe_outputs(predict, self.samples)
        same_failures = np.array_equal(np.isfinite(outputs), np.isfinite(self.outputs))
        return same_failures and not self.excess(outputs, self.outputs, SAME_ARITHMETIC)
