"""Run learners' files, each in a process of its own.

submissions    who handed in what: a Job for each file
launch, pool   start the processes, hold them to their limits, and leave none behind
worker         one Job: copy its `workspace`, apply `confinement`, and run its `source`
loading        runs it statement by statement, with `imports` answered by stand-ins
program        its training row, with the data and windows of `patches`; `errors` judges the rest
search         finds its functions, which then go to `grader.functions`
"""
