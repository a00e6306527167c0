from cmt_plugin.data.score_tables import read_score_table


def test_a_last_frame_of_no_length_is_passed_over(tmp_path):
    rows = "onset,offset,dog\n0,1,0.25\n1,2,0.5\n2,2,0.75\n"
    (tmp_path / "a.csv").write_text(rows)
    _, scores = read_score_table(tmp_path / "a.csv")
    assert scores.timestamps.tolist() == [0, 1, 2]
    assert scores.values.tolist() == [[0.25], [0.5]]
