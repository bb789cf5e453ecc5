"""What the launchers share: the dry run, and running the commands that it prints."""

import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from absl import app, flags

ROOT = Path(__file__).resolve().parents[1]
JAXGEN = str(ROOT / "launch" / "jaxgen.sh")
SHARING_COMMANDS = ("study", "sample")

DRY_RUN = flags.DEFINE_bool("dry_run", False, "print the commands and run none")


def jaxgen_words(argv: Sequence[str], processes: int = 1) -> list[str]:
    """The jaxgen command line that follows `--`."""
    words = list(argv[2:] if argv[1:2] == ["jaxgen"] else argv[1:])
    if not words:
        raise app.UsageError("Give a jaxgen command after --, such as -- demo.", exitcode=2)
    if processes > 1 and words[0] not in SHARING_COMMANDS:
        names = " and ".join(SHARING_COMMANDS)
        raise app.UsageError(f"Only {names} run in several processes.", exitcode=2)
    return words


def attempt(*commands: Sequence[str]) -> int:
    """Run the commands side by side, and return the first exit status that is not 0."""
    lines = [shlex.join(command) for command in commands]
    script = " &\n".join([*lines, "wait"]) if len(lines) > 1 else lines[0]
    print(script, file=sys.stdout if DRY_RUN.value else sys.stderr, flush=True)
    if DRY_RUN.value:
        return 0
    try:
        running = [subprocess.Popen(command) for command in commands]
        statuses = [process.wait() for process in running]
    except FileNotFoundError as error:
        sys.exit(f"Cannot run {error.filename}: it is not installed here.")
    except KeyboardInterrupt:
        sys.exit(130)
    return next(filter(None, statuses), 0)


def run(*commands: Sequence[str]) -> None:
    if status := attempt(*commands):
        sys.exit(status)


def options(**values: object) -> list[str]:
    """`--two-words=value` for each value that is set."""
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items() if value]
