"""Whether a table's columns agree with each other, and its onsets with its order."""

from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from .roles import FILE, refuse

SLIPS = 0.01  # the share of trials on which columns may disagree without a word


@dataclass
class Agreement:
    """Counts the trials on which response and target tell another story than `correct` or `reward`."""

    compared: Counter[str] = field(default_factory=Counter)
    contradicted: Counter[str] = field(default_factory=Counter)
    graded: bool = False  # some reward is neither 0 nor 1
    unpaid: int = 0  # responses with no reward

    def see(self, trials: pa.Table) -> None:
        names = set(trials.column_names)
        if "reward" in names:
            self.graded |= not set(trials["reward"].unique().to_pylist()) <= {0, 1, None}
        if {"response", "reward"} <= names:
            self.unpaid += trials["reward"].filter(trials["response"].is_valid()).null_count
        for role in ("correct", "reward"):
            if {"response", "target", role} <= names and trials[role].type != pa.string():
                right = pc.equal(trials["response"], trials["target"])
                differs = pc.not_equal(right, pc.greater(trials[role], 0)).drop_null()
                self.compared[role] += len(differs)
                self.contradicted[role] += pc.sum(differs).as_py() or 0

    def disputed(self) -> list[str]:
        return [role for role, count in self.contradicted.items() if count > SLIPS * self.compared[role]]

    def notes(self) -> list[str]:
        excuse = {"correct": "", "reward": "Unless rewards were probabilistic or graded, a column is wrong. "}
        notes = [
            f"Response and target disagree with '{role}' on {self.contradicted[role]:,} of "
            f"{self.compared[role]:,} trials. {excuse[role]}Check the response column before you fit."
            for role in self.disputed()
        ]
        if self.unpaid:
            notes.append(
                f"{self.unpaid:,} response(s) have no reward, so in a yoked replay they teach nothing."
            )
        return notes


def check_onsets(trials: pa.Table, last: pa.Table) -> pa.Table:
    """Refuse onsets that run backwards, except where a subject, context or file begins.

    `last` is the last timed trial of the batches before, if any. Returns the one for the next call.
    """
    timed = pa.concat_tables([last, trials.filter(trials["onset"].is_valid())])
    if len(timed) > 1:
        backwards = pc.less(timed["onset"][1:], timed["onset"][:-1])
        for name in {"subject", "context", FILE} & set(timed.column_names):
            backwards = pc.and_(backwards, pc.equal(timed[name][1:], timed[name][:-1]))
        problem = (
            "the onset is earlier than the one before. Sort with --order-by onset or, if a new block starts "
            "here, map its column with --column context=NAME."
        )
        refuse(timed[1:], backwards, problem)
    return timed[max(len(timed) - 1, 0) :]
