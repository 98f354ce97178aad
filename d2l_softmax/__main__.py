"""The program: the command line, in a process that is its own."""

from . import cli
from .engine.process import run_with_fast_exit


def main() -> None:
    run_with_fast_exit(cli.main)


if __name__ == "__main__":
    main()
