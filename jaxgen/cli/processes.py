"""The flags that make a command one of several processes."""

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING

from absl import flags

if TYPE_CHECKING:
    from jaxgen.hosts import Group


def define(values: flags.FlagValues) -> None:
    meaning = "share the work with the other processes of the Slurm job or TPU slice"
    flags.DEFINE_bool("distributed", False, meaning, flag_values=values)
    meaning = "elsewhere, ADDRESS:PORT at which process 0 listens for the others"
    flags.DEFINE_string("coordinator", None, meaning, flag_values=values)
    meaning = "how many processes run this command"
    flags.DEFINE_integer("num_processes", None, meaning, lower_bound=1, flag_values=values)
    meaning = "which of them this is; process 0 writes the output"
    flags.DEFINE_integer("process_id", None, meaning, lower_bound=0, flag_values=values)


def joined(values: flags.FlagValues) -> "contextlib.AbstractContextManager[Group | None]":
    """Join the other processes, if the flags speak of any."""
    place = (values.coordinator, values.num_processes, values.process_id)
    if not values.distributed and place == (None, None, None):
        return contextlib.nullcontext()
    from jaxgen import hosts

    return hosts.joined(*place, detect=values.distributed)


def sharing_draws(values: flags.FlagValues, command: Callable[[], None]) -> None:
    """Run `command` in process 0, while any others draw blocks of rows for it."""
    with joined(values) as group:
        if group is None:
            return command()
        from jaxgen.fitted import sharing

        if group.index:
            return sharing.serve(group)
        with sharing.helped_by(group):
            command()
