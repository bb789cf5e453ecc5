import errno
import os
import stat

import pytest

from jaxgen.atomic import check_output, replacing
from jaxgen.errors import InputError


def test_the_file_appears_only_when_complete(tmp_path):
    path = tmp_path / "new" / "folder" / "out.csv"
    with replacing(path) as temporary:
        temporary.write_text("done")
        assert temporary.suffix == ".csv"
        assert not path.exists()
    assert path.read_text() == "done"
    assert os.listdir(path.parent) == ["out.csv"]
    plain = tmp_path / "plain"
    plain.touch()
    assert path.stat().st_mode == plain.stat().st_mode


@pytest.mark.parametrize(
    ("failure", "raised"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt),
        (RuntimeError(), RuntimeError),
        (OSError(errno.ENOSPC, "full"), InputError),
    ],
)
def test_a_failure_leaves_the_earlier_file(tmp_path, failure, raised):
    path = tmp_path / "out.csv"
    path.write_text("earlier")
    with pytest.raises(raised), replacing(path) as temporary:
        temporary.write_text("half")
        raise failure
    assert path.read_text() == "earlier"
    assert os.listdir(tmp_path) == ["out.csv"]


def test_links_and_permissions_survive(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o600)
    link.symlink_to(target)
    with replacing(link) as temporary:
        temporary.write_text("new")
    assert link.is_symlink()
    assert target.read_text() == "new"
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


def test_a_pipe_is_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with replacing(pipe) as temporary:
        assert temporary == pipe
    assert pipe.is_fifo()


def test_an_input_is_refused_under_any_name(tmp_path):
    data = tmp_path / "data.csv"
    data.touch()
    (tmp_path / "soft").symlink_to(data)
    (tmp_path / "hard").hardlink_to(data)
    for name in ("data.csv", "soft", "hard", "absent/../data.csv"):
        with pytest.raises(InputError, match="also the input"):
            check_output(tmp_path / name, [None, {"a": 1}, str(data)])


def test_impossible_paths_are_refused(tmp_path):
    (tmp_path / "file").touch()
    for path, cause in [("", "empty"), (tmp_path / "file/x", "is a file"), (tmp_path, "folder")]:
        with pytest.raises(InputError, match=cause), replacing(path):
            pass
    with pytest.raises(InputError, match="too long"):
        check_output(tmp_path / ("x" * 300))
