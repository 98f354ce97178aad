"""From a problem to trained weights: the learners, and the one loop that fits them."""
