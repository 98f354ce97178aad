"""Judge one function alone, by calling it on small inputs.

    diagnosis.diagnose    decides from its name and parameters what Kind it is meant to be
    kind.examine          the one driver: tries the Kind's conventions on its probes
    formulas              the right values, and those of each known mistake
    fitting.explain       finds the formula and the factor that give the function's results

The Kinds are in `book`, `update`, `course`, `classifier` and `gradient`.
"""
