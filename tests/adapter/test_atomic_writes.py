import pytest

from slimvec.adapter import write_atomically


def test_file_is_replaced_only_on_exit(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
        assert path.read_text() == "old"
    assert path.read_text() == "new"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("create_method", ["touch", "mkdir"])
def test_interrupted_write_leaves_nothing(tmp_path, create_method):
    with pytest.raises(KeyboardInterrupt), write_atomically(tmp_path / "output") as temporary_path:
        getattr(temporary_path, create_method)()
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []


def test_directory_replaces_only_empty_directory(tmp_path):
    path = tmp_path / "output"
    path.mkdir()

    def write_directory(file_name):
        with write_atomically(path) as temporary_path:
            temporary_path.mkdir()
            (temporary_path / file_name).touch()

    write_directory("first")
    with pytest.raises(OSError, match="not empty"):
        write_directory("second")
    assert sorted(tmp_path.rglob("*")) == [path, path / "first"]
