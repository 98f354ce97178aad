"""Judge a net, a loss and an update together, by what happens to the parameters."""
