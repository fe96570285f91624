"""A model is recognised by its outputs for the probes."""

import io

import numpy as np
import pytest

from limesweep.models.fingerprint import ModelFingerprint
from limesweep.models.probes import probe_outputs, probe_samples
from limesweep.problem.request import request_from_objects
from models.trial_data import NUMBERS, built


@pytest.mark.parametrize(
    "region",
    [
        lambda t: (t.x > 1.47) & (t.age >= 36),
        lambda t: t.x.between(0.3, 0.313),
        lambda t: t.age > 48,  # only lime's normal draws get there
        lambda t: (t.kind == "b") & (t.x > 0),
        lambda t: t.gappy.isna() & (t.x > 1.65),
        lambda t: t.x.between(1, 1.04) & t.twin.between(0.95, 1.1),  # far rarer with independent columns
    ],
)
def test_an_edit_of_one_input_in_two_hundred_is_noticed(region):
    old = built(lambda t: t.x)
    stored = ModelFingerprint.from_bytes(old.fingerprint.to_bytes())
    assert stored.difference(old.predict) is None
    assert "differ by up to 0.001" in stored.difference(built(lambda t: t.x + 0.001 * region(t)).predict)


def test_the_probes_of_the_first_release_are_among_todays():
    model = built(lambda t: t.x, NUMBERS)
    np.testing.assert_allclose(model.probes[0], [0.5492230334863164, -5.518784976605075, 73.95293718967635])
    blob = io.BytesIO()
    np.savez(blob, samples=model.probes[:64], outputs=model.probes[:64, :1], float32=False)
    old = ModelFingerprint.from_bytes(blob.getvalue()).among(model.probes)
    assert (len(old.samples), old.difference(model.predict)) == (64, None)
    assert old.difference(lambda samples: samples[:, 1:2])


def test_a_model_that_raises_on_many_probes_is_not_called_for_each():
    calls = []

    def positive_only(samples):
        calls.append(len(samples))
        if (samples[:, 0] < 0).any():
            raise ValueError("negative")
        return samples[:, :1]

    probes = probe_samples(request_from_objects(len, NUMBERS, None, name="m").dataset)
    outputs = probe_outputs(positive_only, probes)
    assert np.array_equal(np.isfinite(outputs[:64, 0]), probes[:64, 0] >= 0)
    assert len(calls) < 300
