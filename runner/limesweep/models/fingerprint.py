"""Recognising a model by its outputs. A pickle's bytes change on reloading, and a function keeps its name."""

import io
from dataclasses import dataclass

import numpy as np

from limesweep.errors import describe
from limesweep.models.probes import N_FIRST, probe_outputs
from limesweep.records import FLOAT32_TOLERANCE, Floats, Predict

# Shares of the largest output. Another host's libraries may round differently; the kernel may hardly.
_SAME_MODEL, _SAME_ARITHMETIC = 1e-10, 1e-13


@dataclass(frozen=True)
class ModelFingerprint:
    """Probes and a model's outputs for them, by which another object is known to be the same model."""

    samples: Floats
    outputs: Floats  # NaN where the model failed
    float32: bool

    @classmethod
    def from_bytes(cls, content: bytes) -> "ModelFingerprint":
        arrays = np.load(io.BytesIO(content), allow_pickle=False)
        return cls(arrays["samples"], arrays["outputs"], bool(arrays["float32"]))

    def to_bytes(self) -> bytes:
        content = io.BytesIO()
        np.savez(content, **vars(self))
        return content.getvalue()

    def among(self, samples: Floats) -> "ModelFingerprint":
        """Only the probes that are in `samples`, which a model has survived. All of them if none is."""
        known = {sample.tobytes() for sample in samples}
        kept = np.array([sample.tobytes() in known for sample in self.samples])
        return ModelFingerprint(self.samples[kept], self.outputs[kept], self.float32) if kept.any() else self

    def error(self, predict: Predict) -> str | None:
        """Why the model answers no probe at all, if that is so."""
        if np.isfinite(probe_outputs(predict, self.samples[:N_FIRST])).any():
            return None
        try:
            predict(self.samples[:N_FIRST])
        except Exception as error:
            return describe(error)
        return "the model returned NaN or infinity"

    def difference(self, predict: Predict) -> str | None:
        """Probes that either side fails on don't count, so that mending a model doesn't make it another."""
        answered = np.isfinite(self.outputs).any(axis=1)
        outputs = probe_outputs(predict, self.samples[answered])
        if not np.isfinite(outputs).any():
            return None
        if outputs.shape[1] != self.outputs.shape[1]:
            return f"it has {outputs.shape[1]} outputs, not {self.outputs.shape[1]}"
        gap = self.excess(outputs, self.outputs[answered])
        return f"its outputs on the stored probe samples differ by up to {gap:.3g}" if gap else None

    def excess(self, outputs: Floats, expected: Floats, share: float = _SAME_MODEL) -> float:
        """The largest difference where both are finite, or 0 if that is only rounding."""
        both = np.isfinite(outputs) & np.isfinite(expected)
        gaps, usual = np.abs(outputs[both] - expected[both]), self.outputs[:N_FIRST]
        # A huge output for one probe far in a tail must not hide differences among the others.
        scales = np.maximum(np.abs(expected[both]), np.abs(usual[np.isfinite(usual)]).max(initial=0))
        return float(gaps[gaps > (FLOAT32_TOLERANCE if self.float32 else share) * scales].max(initial=0))

    def reproduced_by(self, predict: Predict) -> bool:
        outputs = probe_outputs(predict, self.samples)
        same_failures = np.array_equal(np.isfinite(outputs), np.isfinite(self.outputs))
        return same_failures and not self.excess(outputs, self.outputs, _SAME_ARITHMETIC)
