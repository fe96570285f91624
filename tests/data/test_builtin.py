from pathlib import Path

import pytest

from limesweep.data.files.loading import encode_files
from limesweep.errors import InputError
from limesweep.problem.experiment import Spec, validated


def table(**data):
    return encode_files(validated(Spec, {"name": "s", "data": data}).data, Path(), for_training=False)


@pytest.mark.parametrize(("fewer", "features"), [({}, 10), ({}, 200), ({"features": 30}, 64)])
def test_more_features_change_neither_the_others_nor_the_target(fewer, features):
    narrow, wide = table(builtin="synthetic", **fewer), table(builtin="synthetic", features=features)
    assert wide.train.shape == (5000, features)
    assert (wide.train[:, : len(narrow.columns)] == narrow.train).all()
    assert (wide.target.codes == narrow.target.codes).all()


@pytest.mark.parametrize(("builtin", "features"), [("wine", 20), ("synthetic", 9), ("synthetic", 5001)])
def test_features_is_refused_where_it_cannot_be_met(builtin, features):
    with pytest.raises(InputError, match="features"):
        table(builtin=builtin, features=features)
