"""Both trainers through random histories. Add --hypothesis-profile=long -s for a long run."""

from hypothesis.stateful import run_state_machine_as_test

import aml_fast
from aml_spec.machine import trainer_machine


def test_trainers_agree_after_every_step():
    machine = trainer_machine(aml_fast)
    run_state_machine_as_test(machine)
    print(dict(machine.statistics))
    assert machine.statistics["batches"] > machine.statistics["failed"] > 0
