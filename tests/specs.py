"""Reading a plain spec, as the commands do."""

from limesweep.problem.experiment import Spec, read_keys, validated
from limesweep.problem.study_request import read_requests


def load_spec(path):
    return validated(Spec, read_keys(path))


def request_from_spec(path):
    [make_request] = read_requests(path).sweeps.values()
    return make_request()
