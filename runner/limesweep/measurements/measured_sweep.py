"""What every measurement needs: a sweep's model, workers that call it, and a place for the result."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from limesweep.errors import LimesweepError
from limesweep.problem.evaluator import Evaluator
from limesweep.problem.problem import Problem
from limesweep.running.loading import load_problem
from limesweep.running.screening import despite_deaths, safe_place
from limesweep.running.trust import Permission
from limesweep.running.workers.pool import on_all_workers
from limesweep.running.workers.protocol import Worker, WorkerDiedError
from limesweep.settings import Setting
from limesweep.store.db.connection import Database
from limesweep.store.queries.summary import SweepSummary

Piece = TypeVar("Piece")
Input = TypeVar("Input")
Result = TypeVar("Result")


@dataclass(frozen=True)
class MeasuredSweep:
    """A stored sweep whose model is loaded, so that it can be measured.

    Attributes:
        database: Holds the sweep.
        summary: The sweep's plan.
        problem: Its prepared model and its rows.
        workers: The workers that call the model.
    """

    database: Database
    summary: SweepSummary
    problem: Problem
    workers: Sequence[Worker]

    @classmethod
    def load(
        cls,
        database: Database,
        summary: SweepSummary,
        permission: Permission,
        workers: Sequence[Worker],
        settings: Iterable[Setting] = (),
    ) -> Self:
        """Load a sweep's model, or raise an error if that is not permitted.

        Args:
            database: Holds the sweep.
            summary: The sweep's plan.
            permission: The code that the user has handed over, and the grounds for loading any other.
            workers: The workers that are to call the model.
            settings: The settings under which rows will be explained again, if any.
        """
        problem = load_problem(database, summary.sweep, permission, settings, workers[0])
        if len(workers) == 1:  # it would be no faster than this process, and takes seconds to start
            workers = [safe_place(problem.model, workers[0])]
        return cls(database, summary, problem, workers)

    def run(
        self,
        name: str,
        pieces: Iterable[Piece],
        make_input: Callable[[Piece], Input],
        compute: Callable[[Evaluator, Input], Result],
    ) -> list[Result]:
        """Compute the pieces of a measurement on all workers, and give their results in order.

        Args:
            name: What is measured, for the message if it fails.
            pieces: The parts into which the work is cut.
            make_input: Makes a piece's input in this process. It is called when a worker is free, so that
                only a few inputs are in memory.
            compute: Runs in the worker, which must be able to import it.
        """

        def compute_on(worker: Worker, piece: Piece) -> Result:
            return despite_deaths(worker.call, self.problem, compute, make_input(piece))

        return self.share(name, pieces, compute_on)

    def share(
        self, name: str, pieces: Iterable[Piece], task: Callable[[Worker, Piece], Result]
    ) -> list[Result]:
        """Like `run`, for pieces that take several calls of a worker.

        Args:
            name: What is measured, for the message if it fails.
            pieces: The parts into which the work is cut.
            task: Runs in a thread of this process, and is given an idle worker and a piece.
        """
        try:
            return on_all_workers(self.workers, task, pieces)
        except (LimesweepError, WorkerDiedError) as error:
            raise LimesweepError(f"{name} cannot be measured: {error}") from error

    def store(self, write: Callable[..., None], *results: Any) -> None:
        """Call the store's function `write` with a transaction, the stored sweep and `results`."""
        self.database.write(write, self.summary.sweep, *results)
