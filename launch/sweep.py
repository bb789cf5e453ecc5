"""Runs `jaxgen fit` or `jaxgen study` for every combination of some settings, each in a workdir.

python launch/sweep.py --workdir runs --vary config.width=96,192 --vary seed=0,1 -- fit survey.csv

The same command resumes a sweep: finished fits are left alone, and the other runs go on.
"""

import itertools
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

import launcher
from absl import app, flags

WORKDIR = flags.DEFINE_string("workdir", None, "folder for the runs' folders", required=True)
VARY = flags.DEFINE_multi_string(
    "vary", None, "FLAG=VALUE,VALUE; a list goes in brackets; repeatable", required=True
)
THROUGH = flags.DEFINE_string(
    "through", None, 'what starts each run, such as "python launch/slurm.py --gpus_per_node 1"'
)


def combinations(axes: Sequence[str]) -> Iterator[dict[str, str]]:
    choices: dict[str, list[str]] = {}
    for axis in axes:
        name, _, text = axis.lstrip("-").partition("=")
        values = [value.strip() for value in re.findall(r"\s*(?:\[.*?\]|\(.*?\)|[^,]+)", text)]
        if not name or not values or name in choices:
            advice = "Write --vary FLAG=VALUE,VALUE, once for each flag."
            raise app.UsageError(f"Cannot read --vary {axis}. {advice}", exitcode=2)
        choices[name] = list(dict.fromkeys(values))
    for chosen in itertools.product(*choices.values()):
        yield dict(zip(choices, chosen, strict=True))


def run_once(words: Sequence[str], settings: dict[str, str]) -> int:
    name = ",".join(f"{flag.removeprefix('config.')}={value}" for flag, value in settings.items())
    folder = Path(WORKDIR.value).expanduser() / quote(name, safe="=,")
    words = [*words, *(f"--{flag}={value}" for flag, value in settings.items())]
    note, line = folder / "command.txt", shlex.join(words) + "\n"
    if (folder / "fit.json").exists():
        if not note.exists() or note.read_text(encoding="utf-8") != line:
            sys.exit(f"{folder} holds the fit of another command. Use another --workdir.")
        print(f"{folder} is finished; delete it to fit it again.", file=sys.stderr)
        return 0
    if not launcher.DRY_RUN.value:
        folder.mkdir(parents=True, exist_ok=True)
        note.write_text(line, encoding="utf-8")
    start = shlex.split(THROUGH.value) if THROUGH.value else [launcher.JAXGEN]
    start += ["--"] * any(word.endswith(".py") for word in start)
    return launcher.attempt([*start, *words, f"--workdir={folder}"])


def main(argv: Sequence[str]) -> None:
    words = launcher.jaxgen_words(argv)
    if words[0] not in ("fit", "study") or any(re.match("--(out|workdir)", w) for w in words):
        raise app.UsageError("Sweep a fit or a study, without --out or --workdir.", exitcode=2)
    statuses = [run_once(words, settings) for settings in combinations(VARY.value)]
    if failed := sum(map(bool, statuses)):
        sys.exit(f"{failed} of {len(statuses)} runs failed.")


if __name__ == "__main__":
    app.run(main)
