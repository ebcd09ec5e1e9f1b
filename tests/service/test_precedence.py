"""A write lets queries pass, but never waits for ones that do not come."""

import threading

from simlearn.service import precedence


def test_a_write_waits_for_one_round_and_only_while_several_ask(monkeypatch):
    monkeypatch.setattr(precedence, "_LONGEST_WAIT", 3600)
    turns = precedence.Precedence()
    turns.end_round(1)
    turns.give_way()
    turns.end_round(2)
    writer = threading.Thread(target=turns.give_way, daemon=True)
    writer.start()
    writer.join(0.05)
    assert writer.is_alive()
    while writer.is_alive():
        turns.end_round(2)
        writer.join(0.01)


def test_a_write_goes_on_once_the_queries_have_stopped():
    turns = precedence.Precedence()
    turns.end_round(2)
    writer = threading.Thread(target=turns.give_way, daemon=True)
    writer.start()
    writer.join(60)
    assert not writer.is_alive()
