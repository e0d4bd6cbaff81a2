import pytest
from django.core.management import CommandError, call_command


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("My-Tools", "lower-case"),
        ("x", "2 to 24"),
        ("../up", "lower-case"),
        ("jobs", "taken"),
        ("auth", "taken"),
        ("class", "taken"),
        ("json", "existing Python module"),
        ("mine", "exists here"),
    ],
)
def test_an_unusable_name_is_refused_and_nothing_is_written(tmp_path, monkeypatch, name, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    with pytest.raises(CommandError, match=cause):
        call_command("new", name)
    assert [path.name for path in tmp_path.rglob("*")] == ["mine"]
