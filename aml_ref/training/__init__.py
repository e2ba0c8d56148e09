"""The state around `aml_ref.batch`: `options`, `phases`, `schedules` and the `trainer`.

>>> from aml_ref import Options, Theory, Trainer, paper_schedule
>>> trainer = Trainer(3, options=Options(trace_constraints="minimal"))
>>> trainer.run(Theory(3, negative=[({0}, {1})]), 2, schedule=paper_schedule).batches
2
"""
