"""Learn from several annotators who disagree."""

import argparse
import importlib
import sys

import madjax
from madjax import cli


def main() -> None:
    modules = {name: importlib.import_module(module) for name, module in cli.COMMANDS.items()}
    summaries = (f"  {name:<11}{(m.__doc__ or '').splitlines()[0]}" for name, m in modules.items())
    parser = argparse.ArgumentParser(
        prog="madjax",
        description=__doc__,
        epilog="\n".join(["commands (each has its own --help):", *summaries]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"madjax {madjax.__version__}")
    parser.add_argument(
        "command", choices=list(modules), metavar="COMMAND", help="one of those below"
    )
    command = parser.parse_args(sys.argv[1:2] or ["--help"]).command
    sys.argv[:2] = [f"madjax {command}"]
    cli.run(modules[command].main)


if __name__ == "__main__":
    main()
