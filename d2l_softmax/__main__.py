"""The program: the command line, in a process that is its own."""

from . import cli
from .engine.process import brisk


def main() -> None:
    brisk(cli.main)


if __name__ == "__main__":
    main()
