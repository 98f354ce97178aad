"""Run a learner's files as they are, each in a process and a folder of its own."""
