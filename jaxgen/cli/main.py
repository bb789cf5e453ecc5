"""Finds the command, parses its flags, and turns a user's mistake into one message and exit 2.

A command is a module of this package with a docstring (its help text), `define(values)`, which
adds its absl flags, and `run(arguments, values)`. It imports JAX and pandas inside `run`, so that
`--help` answers at once.
"""

import importlib
import logging
import signal
import sys
from collections.abc import Sequence

from absl import flags

import jaxgen
from jaxgen import runtime
from jaxgen.cli import options
from jaxgen.errors import InputError, unknown

COMMANDS = {
    "demo": "run both jobs on bundled real data",
    "fit": "learn a model from a table",
    "sample": "draw rows from a model",
    "quantile": "quantiles of an input model for given conditions",
    "evaluate": "score a model or a generated table against held-out rows",
    "compare": "rank models on held-out rows of your table",
    "arrivals": "fit arrivals that vary with the time of day, and generate arrival times",
    "synthesize": "build a population that meets control totals",
    "export": "write a population for MATSim, ActivitySim or Starsim",
    "study": "run the experiments of one of the two papers",
    "models": "list the models",
}
_WITHOUT_DEVICES = ("export", "models")


def main() -> None:
    """The `jaxgen` program."""
    # As an exception, a polite kill also removes half-written temporary files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    runtime.own_process()
    sys.exit(run(sys.argv[1:]))


def run(argv: Sequence[str]) -> int:
    """Run one command line, without the program's name, and return its exit status."""
    log, to_stderr = logging.getLogger("jaxgen"), logging.StreamHandler()
    log.addHandler(to_stderr)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        _dispatch(argv)
    except BrokenPipeError:
        return 141
    except (InputError, flags.Error, OSError) as error:
        print(f"jaxgen: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("jaxgen: interrupted", file=sys.stderr)
        return 130
    finally:
        log.removeHandler(to_stderr)
        log.setLevel(logging.NOTSET)
        log.propagate = True
    return 0


def _dispatch(argv: Sequence[str]) -> None:
    if not argv or argv[0] in ("-h", "--help", "help"):
        print(_overview())
    elif argv[0] == "--version":
        print(f"jaxgen {jaxgen.__version__}")
    elif argv[0] in COMMANDS:
        _run_command(argv[0], argv[1:])
    else:
        raise unknown("command", argv[0], COMMANDS)


def _run_command(name: str, argv: Sequence[str]) -> None:
    command, values = importlib.import_module(f"jaxgen.cli.{name}"), flags.FlagValues()
    values.set_gnu_getopt(True)
    command.define(values)
    if "-h" in argv or "--help" in argv:
        print(command.__doc__, *(_flag_help(values[flag]) for flag in values), sep="\n")
        return
    try:
        arguments = values(["jaxgen", *options.as_absl_flags(argv)])[1:]
    except flags.UnrecognizedFlagError as error:
        raise unknown("flag", f"--{error.flagname}", (f"--{flag}" for flag in values)) from None
    command.run(arguments, values)
    if name not in _WITHOUT_DEVICES and "jax" in sys.modules:
        logging.getLogger(__name__).info("Ran on %s.", runtime.devices())


def _overview() -> str:
    lines = [f"  {name:<12}{summary}" for name, summary in COMMANDS.items()]
    return "\n".join(
        [
            "jaxgen turns a table of observations into the random inputs of a simulation.\n",
            "usage: jaxgen COMMAND [ARGUMENTS] [--flags]\n",
            *lines,
            "\n`jaxgen COMMAND --help` lists a command's flags.",
        ]
    )


def _flag_help(flag: flags.Flag) -> str:
    unset = flag.default is None or flag.default is False or flag.default == []
    return f"  --{flag.name:<14}{flag.help}" + ("" if unset else f" (default: {flag.default})")
