"""Training, for every command:

    problem = Problem(data, **options)            the data, the starting weights, the batches
    learner = Scratch(problem.W, problem.b, problem.config)
    fit([Training(problem, learner, [trace])])    each epoch adds a row to the trace's history

`lockstep` judges one track by the other, `stack` trains many models as one, and `graphs` replays a
step on CUDA. Each of them is a Learner too.
"""
