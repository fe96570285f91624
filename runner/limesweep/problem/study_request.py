"""The sweeps that a spec asks for, all checked before any is trained. A plain spec asks for one."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from limesweep.forking import Lock
from limesweep.problem.experiment import Spec, read_keys, validated
from limesweep.problem.functions import find_functions
from limesweep.problem.request import SweepRequest, check_has_target, ready_request, trained_request
from limesweep.problem.study_spec import Member, is_study, study_members
from limesweep.spec import limits
from limesweep.spec.complaints import prefixing_errors
from limesweep.spec.schema import DataSpec

if TYPE_CHECKING:
    from limesweep.data.encode import EncodedData

_MOST_KEPT_VALUES = 2_000_000


class Requests(NamedTuple):
    """The sweeps that one spec or call asks for.

    Attributes:
        name: The study's name, or that of the one sweep.
        is_study: Whether they are a study.
        sweeps: For each sweep's name, what makes its request. A study's are made when they are needed, so
            that its data sets and models are not all in memory.
    """

    name: str
    is_study: bool
    sweeps: Mapping[str, Callable[[], SweepRequest]]

    @classmethod
    def of_one(cls, request: SweepRequest) -> "Requests":
        """Only this `request`."""
        return cls(request.name, False, {request.name: lambda: request})


def read_requests(path: Path) -> Requests:
    """Read and check the spec at `path`, and its data."""
    keys = read_keys(path)
    folder = path.absolute().parent
    if not is_study(keys):
        spec = validated(Spec, keys)
        check_has_target(spec)
        return Requests.of_one(_Maker(spec, folder).request(Member(spec)))
    groups = study_members(keys)
    members = [member for group in groups.values() for member in group]
    for name, group in groups.items():  # before any data is read
        with prefixing_errors(f"{name}: "):
            check_has_target(group[0].spec)
    maker, n_jobs = _Maker(members[0].spec, folder), 0
    for name, group in groups.items():
        with prefixing_errors(f"{name}: "):
            request = maker.request(group[0])
            request.check_recipe()
        plan = request.plan
        n_jobs += len(group) * len(plan.settings) * len(plan.seeds) * len(plan.row_ids)
        limits.check_limit(n_jobs, limits.MAX_JOBS, "the study", "jobs or more")
    return Requests(keys["name"], True, {each.spec.name: partial(maker.request, each) for each in members})


class _Maker:
    """Makes the requests of one spec, which share its functions and the data sets that were read last."""

    def __init__(self, spec: Spec, folder: Path) -> None:
        self._folder = folder
        self._functions = find_functions(spec.methods, folder, {})
        self._data: dict[str, EncodedData] = {}
        self._lock = Lock()

    def request(self, member: Member) -> SweepRequest:
        """What `member` asks for."""
        spec = member.spec
        with self._lock:
            if not spec.model.trained_here:
                return ready_request(spec, self._folder, self._functions)
            data = self._training_data(spec.data)
            return trained_request(spec, data, self._folder, self._functions, member.model_seed)

    def _training_data(self, spec: DataSpec) -> "EncodedData":
        from limesweep.data.files.loading import encode_files

        key = spec.model_dump_json()
        if key not in self._data:
            while sum(data.n_values for data in self._data.values()) > _MOST_KEPT_VALUES:
                del self._data[next(iter(self._data))]
            self._data[key] = encode_files(spec, self._folder, for_training=True)
        return self._data[key]
