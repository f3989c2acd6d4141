import pandas as pd


def test_a_schedule_from_the_users_lists_replays_and_is_never_overwritten(cli, tmp_path):
    (tmp_path / "w.txt").write_text("null\nlife\n")
    (tmp_path / "n.txt").write_text("xqzt\n")
    command = (
        "schedule",
        "t.csv",
        "--subjects",
        "DAN",
        "--length",
        200,
        "--words",
        "w.txt",
        "--nonwords",
        "n.txt",
    )
    assert "reconstructed" in cli(*command).stdout
    assert "already exists" in cli(*command, code=1).stderr
    cli("replay", "t.csv", "--agent", "letters", "--out", "run")
    table = pd.read_csv(tmp_path / "t.csv", keep_default_na=False)
    assert len(table) == 200 and {"XQZT"} < set(table.stimulus) <= {"XQZT", "NULL", "LIFE"}


def test_the_studies_refuse_bad_options_before_any_work(cli, tmp_path):
    assert "nonwords" in cli("study", "baboons", "--words", "w.txt", code=1).stderr
    assert "over seeds" in cli("study", "contest", "--seeds", 1, code=1).stderr
    assert not list(tmp_path.iterdir())
