"""The inputs of a synthesis, from a PopulationSim folder, from DataFrames, or from both."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from jaxgen.errors import InputError, unknown
from jaxgen.population.yaml_file import read_yaml
from jaxgen.tables.files import Source, read_table
from jaxgen.tables.names import folded, with_index_as_columns
from jaxgen.tables.reading import Reading

Folders: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None

# A folder must have these, so that a mistyped one cannot silently mean "no weights".
_REQUIRED = ("geographies", "seed_geography", "household_id_col", "household_weight_col")
SPECIFICATION = "output_synthetic_population"
_KINDS: dict[Any, str] = {list: "a list", str: "a name", bool: "true or false"}


@dataclasses.dataclass
class Folder:
    """Settings and tables under PopulationSim's names. Tables that are given replace its files."""

    configs: list[Path]
    data: list[Path]
    given: Mapping[str, Source]
    reading: Reading
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    files: list[Any] = dataclasses.field(default_factory=list)  # all that were read

    def setting(self, name: str, kind: type | tuple[type, ...], default: Any = None) -> Any:
        """A setting, such as `output_tables.tables`, checked to be of `kind`."""
        value: Any = self.settings
        for key in name.split("."):
            if not isinstance(value, dict | None):
                raise InputError(f"The settings above {name} must be `key: value` pairs.")
            value = (value or {}).get(key)
        if not isinstance(value, kind) and value is not None:
            wanted = _KINDS.get(kind, "a number")
            raise InputError(f"The setting {name} must be {wanted}, not {value!r}.")
        return default if value is None else value

    def steps(self) -> list[str] | None:
        """The names of the steps that PopulationSim would run, if the settings list any."""
        steps = self.setting("run_list.steps", list) or self.setting("models", list)
        return None if steps is None else [str(step).partition(".")[0] for step in steps]

    def output_columns(self, table: str) -> list[Any] | None:
        """The columns of the seed that the settings ask to be written, if they list any."""
        name = f"{SPECIFICATION}.{table}.columns"
        columns = self.setting(name, list)
        return None if columns is None else _names(columns, name)

    def has(self, table: str) -> bool:
        return table in self.given or self._entry(table) is not None

    def controls(self) -> pd.DataFrame:
        if "controls" in self.given or not self.configs:
            return self.table("controls")
        name = self.setting("control_file_name", str, "controls.csv")
        return self._read(_find(name, self.configs, "--configs"), ["expression", "target"])

    def table(self, name: str) -> pd.DataFrame:
        entry = self._entry(name) or {}
        if name in self.given:
            frame = self._read(self.given[name], [])
        elif "filename" in entry:
            types = _mapping(entry, "dtypes")
            text = [column for column in types if types[column] in ("str", "string", "object")]
            frame = self._read(_find(str(entry["filename"]), self.data, "--data"), text)
        else:
            raise InputError(
                f"The table {name} is missing. List its filename in input_table_list of "
                "settings.yaml, or pass it to synthesize."
            )
        return _prepared(frame, name, entry)

    def _entry(self, table: str) -> dict[str, Any] | None:
        entries = self.setting("input_table_list", list, [])
        if not all(isinstance(entry, dict) for entry in entries):
            raise InputError("Each item of input_table_list needs a tablename and a filename.")
        return next((entry for entry in entries if entry.get("tablename") == table), None)

    def _read(self, source: Source, text: Sequence[str]) -> pd.DataFrame:
        if isinstance(source, Path) and source.suffix == ".h5":
            raise InputError(f"Cannot read {source}: save each table in it as .csv or .parquet.")
        self.files.append(source)
        return with_index_as_columns(read_table(source, self.reading, text=text, comment="#"))


def open_folder(
    configs: Folders,
    data: Folders,
    tables: Mapping[str, Source | None],
    settings: Mapping[str, Any],
    reading: Reading,
) -> Folder:
    """Of several folders, the first that has a file wins. `settings` override settings.yaml."""
    given = {name: table for name, table in tables.items() if table is not None}
    folder = Folder(_folders(configs), _folders(data), given, reading)
    if len(folder.configs) == 1 and not (folder.configs[0] / "settings.yaml").exists():
        nested = folder.configs[0] / "configs"
        folder.configs = [nested] if nested.is_dir() else folder.configs
    if folder.configs:
        _find("settings.yaml", folder.configs, "--configs")
        _read_settings(folder)
    folder.settings |= {name: value for name, value in settings.items() if value is not None}
    if folder.configs and (absent := [key for key in _REQUIRED if not folder.settings.get(key)]):
        raise InputError(f"settings.yaml lacks {absent[0]}. Add it, or check its spelling.")
    if folder.configs and not folder.data:
        project = folder.configs[0].absolute().parent
        folder.data = [project / folder.setting("data_dir", str, "data")]
    if any(step.startswith("repop") for step in folder.steps() or []):
        raise InputError(
            "These settings repopulate zones of an earlier run, which jaxgen does not do. "
            "Synthesize the zones from their own totals and replace their rows."
        )
    return folder


def _folders(given: Folders) -> list[Path]:
    names = [given] if isinstance(given, str | os.PathLike) else given or []
    if not all(isinstance(name, str | os.PathLike) for name in names):
        raise InputError("configs and data take folders. Pass tables by name: households=...")
    paths = [Path(name).expanduser() for name in names]
    for path in paths:
        if not path.is_dir():
            raise InputError(f"{path} is not a folder. Check the path.")
    return paths


def _find(name: str, folders: Sequence[Path], flag: str) -> Path:
    for folder in folders:
        if (folder / name).is_file():
            return folder / name
    searched = " or ".join(map(str, folders))
    raise InputError(f"There is no {name} in {searched}. Check the name, and {flag}.")


def _read_settings(folder: Folder) -> None:
    for path in (place / "settings.yaml" for place in folder.configs):
        if path.is_file():
            settings = read_yaml(path)
            folder.files.append(path)
            folder.settings = settings | folder.settings
            if not settings.get("inherit_settings"):
                return


def _mapping(entry: Mapping[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(pairs := entry.get(key) or {}, dict):
        raise InputError(f"{key} of {entry['tablename']} must be `column: value` pairs.")
    return {str(column): value for column, value in pairs.items()}


def _names(value: Any, setting: str) -> list[Any]:
    """One column name, or a list of them."""
    names = value if isinstance(value, list) else [value]
    for name in names:
        if not isinstance(name, str | int):
            raise InputError(f"The setting {setting} takes names of columns, not {name!r}.")
    return names


def _prepared(frame: pd.DataFrame, name: str, entry: Mapping[str, Any]) -> pd.DataFrame:
    """With the drops and renames of the table's entry, in PopulationSim's order."""
    if entry.get("recode_columns"):
        raise InputError(f"recode_columns of {name} is not supported. Recode the file itself.")
    dropped = _names(entry.get("drop_columns") or [], f"drop_columns of {name}")
    frame = frame.drop(columns=dropped, errors="ignore")
    for key in ("column_map", "rename_columns"):
        spelled = {folded(column): column for column in frame}
        renames = _mapping(entry, key)
        old = [column if column in frame else spelled.get(folded(column)) for column in renames]
        new = _names(list(renames.values()), f"{key} of {name}")
        frame = frame.rename(columns=dict(zip(old, new, strict=True)))
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"After renaming, {name} has two columns {twice!r}. Drop one.")
    if kept := _names(entry.get("keep_columns") or [], f"keep_columns of {name}"):
        for column in kept:
            if column not in frame:
                raise unknown(f"column of {name} in keep_columns:", column, frame.columns)
        frame = frame[[c for c in frame if c in kept or c == entry.get("index_col")]]
    return frame
