"""Judge one function alone, on small inputs."""
