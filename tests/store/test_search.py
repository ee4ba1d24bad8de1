import itertools
import random
from datetime import timedelta

from truerisk.store import lifecycle, search
from truerisk.store.lifecycle import Ending, Plan, Ticket
from truerisk.store.search import RunFilter
from truerisk.store.tables import new_id, now


def test_a_search_finds_what_checking_every_run_finds(database):
    chance, start, stored = random.Random(0), now(), []
    with database.writing() as connection:
        # Enough for the common conditions to be told from the rare ones.
        for number in range(900):
            moment, workspace = start + timedelta(seconds=number), chance.choices("ab", [9, 1])[0]
            [status], [analysis], [week] = (
                chance.choices(values, [16, 3, 1])
                for values in (["succeeded", "failed", "cancelled"], ["risk", "inference", "bayes_error"], "123")
            )
            plan = Plan(analysis, "knn", None, {"course": "x", "week": week}, None, frozenset(), 1, 0, "{}")
            run = lifecycle.add_finished(connection, Ticket(new_id(moment), workspace, moment), plan, Ending(status))
            if workspace == "a":
                stored.insert(0, (run, {"course:x", f"week:{week}"}))
    with database.reading() as connection:
        for statuses, analysis, tags, after, cursor in itertools.product(
            [(), ("succeeded",), ("failed", "cancelled")],
            [None, "risk", "bayes_error"],
            [(), ("week:1",), ("course:x", "week:3"), ("week:1", "week:2")],
            [None, stored[-100][0].created_at],
            [None, stored[50][0].id],
        ):
            wanted = RunFilter(statuses, analysis, None, tags, after)
            expected = [
                run.id
                for run, own in stored
                if run.status in (statuses or [run.status])
                and analysis in (None, run.analysis)
                and own >= set(tags)
                and (after is None or run.created_at > after)
            ]
            found = search.page(connection, "a", wanted, 20, cursor)
            assert [run.id for run in found] == [each for each in expected if cursor is None or each < cursor][:20]
            assert cursor or search.count(connection, "a", wanted) == len(expected)
