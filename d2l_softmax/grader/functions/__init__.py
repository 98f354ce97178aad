"""Judge one function alone, by calling it on small inputs.

    diagnosis.diagnose    decides from its name and parameters what FunctionKind it is meant to be
    kind.examine          the one driver: tries the FunctionKind's conventions on its probes
    formulas              the right values, and those of each known mistake
    fitting.explain       finds the formula and the factor that give the function's results

The FunctionKinds are in `book`, `update`, `course`, `classifier` and `gradient`.
"""
