"""Judge training by watching it from outside. `check` and `compare(net=)` both come this way:

    watching.Watcher      sees torch's calls, and records each batch as a Step within a Pass
    inference.infer       names the mistakes of a pass, by `loss_check` and `update_check`
    learning.judge        whether the loss falls as PyTorch's does with that Setup
    printed_metrics       whether the figures that a program reports are true

`without_loader` finds the steps of a loop that has no DataLoader. `pieces` and `gradient` train
a user's own functions beside PyTorch's.
"""
