import sys

import pandas as pd
import pytest

from simlearn.cli.outputs import print_table


@pytest.mark.parametrize("n_rows", [0, 1])
def test_a_terminal_gets_no_control_character_of_the_users(n_rows, capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    label = "é\x1b]0;title\x07\x9b2J\u202e"
    print_table(pd.DataFrame({label: [label]}, pd.Index([label], name=label))[:n_rows])
    printed = capsys.readouterr().out
    assert "é?]0;title??2J?" in printed and printed.replace("\n", "").isprintable()
