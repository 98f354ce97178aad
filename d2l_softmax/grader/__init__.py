"""Judge learners' work. Every verdict is a `findings.Result`.

functions    one function, on small inputs whose right values are known
training     a net, a loss and an update at work together
files        scripts and notebooks, which are run and then go to those two
tracks       the wrong function of an edited `scratch/` or `concise/`
"""
