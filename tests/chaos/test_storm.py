"""Random faults, several at a time, while runs pass through the fleet. FLEET_CHAOS names a longer form."""

import concurrent.futures
import os
import time
from dataclasses import dataclass

from tests.chaos import faults
from tests.chaos.fleet import LEASE_SECONDS, Fleet
from tests.chaos.invariants import Witness, audit, leftovers
from tests.chaos.workload import Pipeline, Run
from tests.support.programs import PATIENCE


@dataclass
class Form:
    agents: int
    runs: int
    cells_in_run: int
    faults: int
    lease_seconds: int


FORMS = {
    "short": Form(4, 4, 75, 15, 5),
    "full": Form(8, 40, 125, 200, LEASE_SECONDS),
    "dense": Form(8, 20, 100, 500, 5),
}
RUNS_AT_ONCE = 3
CALL_SECONDS = 0.05
PROGRESS = "SELECT count(result), count(*) FILTER (WHERE status = 'running') FROM cells"


class Storm:
    """Faults and runs wait for each other, so that on a machine of any speed the faults are spread over the cells."""

    def __init__(self, fleet, form, seed):
        self.runs = [
            Run(f"run-{number}", form.cells_in_run, CALL_SECONDS, [None, 3, None, 5][number % 4], seed=seed)
            for number in range(form.runs)
        ]
        self.runs[2::4] = [Pipeline(run.name, form.cells_in_run, 2 * CALL_SECONDS) for run in self.runs[2::4]]
        self.faults_amid_cells = 0
        self._fleet, self._form = fleet, form
        self._plan = faults.plan(seed, form.faults, form.lease_seconds)
        self._submitted = []
        self._under_way = {}

    def blow(self):
        finished, deadline = 0, time.monotonic() + PATIENCE
        with concurrent.futures.ThreadPoolExecutor(self._form.agents + 4) as pool:
            while self._plan or self._under_way or self._is_working() or len(self._submitted) < len(self.runs):
                assert time.monotonic() < deadline, f"stuck at {finished} cells, with {len(self._plan)} faults to come"
                time.sleep(0.05)
                for target in [target for target, fault in self._under_way.items() if fault.done()]:
                    self.faults_amid_cells += self._under_way.pop(target).result()
                self._submit_if_due()
                now_finished, running = (self._fleet.database.try_query(PROGRESS) or [(finished, 0)])[0]
                if now_finished > finished:
                    finished, deadline = now_finished, time.monotonic() + PATIENCE
                if (running or not self._is_working()) and (fault := self._due_fault(finished)):
                    self._under_way[self._target(fault)] = pool.submit(self._inflict, fault, finished, running)

    def _is_working(self):
        return sum(not run.is_over() for run in self._submitted)

    def _share_inflicted(self):
        return 1 - len(self._plan) / self._form.faults

    def _submit_if_due(self):
        count = len(self._submitted)
        is_early = count - RUNS_AT_ONCE >= self._share_inflicted() * len(self.runs) and self._is_working()
        if count < len(self.runs) and self._is_working() < RUNS_AT_ONCE and not is_early:
            self._submitted.append(self.runs[count].submit(self._fleet))

    def _target(self, fault):
        return getattr(fault.service(self._fleet), "name", "a runner")

    def _due_fault(self, finished):
        """A target has one fault at a time, so a later fault may go first."""
        if finished < 0.8 * self._share_inflicted() * self._form.runs * self._form.cells_in_run:
            return None
        fault = next((each for each in self._plan[:8] if self._target(each) not in self._under_way), None)
        if fault:
            self._plan.remove(fault)
        return fault

    def _inflict(self, fault, finished, running):
        """Returns whether it landed while cells ran."""
        with fault(self._fleet) as outcome:
            what = f"{fault.action.__name__} {self._target(fault)} for {fault.seconds:.1f} s"
            print(f"{time.strftime('%T')} {finished:5} cells done, {running:2} running: {what}\n", end="", flush=True)
            time.sleep(fault.seconds)
        return running > 0 and outcome != faults.MISSED


def test_every_cell_gets_one_right_result(tmp_path):
    form, seed = FORMS[os.environ.get("FLEET_CHAOS", "short")], int(os.environ.get("FLEET_CHAOS_SEED", 1))
    start = time.monotonic()
    with Fleet(tmp_path, form.agents, form.lease_seconds, with_gpus=form.agents // 2) as fleet:
        witness = Witness(fleet)
        storm = Storm(fleet, form, seed)
        storm.blow()
        breaches = audit(fleet, storm.runs, witness)
        outcomes = fleet.database.query("SELECT outcome, count(*) FROM attempts GROUP BY 1 ORDER BY 2 DESC")
    breaches += leftovers(fleet)
    print(f"seed {seed}: {form.runs * form.cells_in_run} cells and {form.faults} faults", end=", ")
    print(f"{storm.faults_amid_cells} of them while cells ran, in {time.monotonic() - start:.0f} s")
    print("attempts:", ", ".join(f"{count} {outcome}" for outcome, count in outcomes))
    assert not breaches, "\n".join(breaches)
    assert storm.faults_amid_cells >= 0.8 * form.faults
