"""Lets `python -m simlearn` stand for the `simlearn` command."""

from simlearn.cli import main

if __name__ == "__main__":
    main(prog_name="simlearn")
