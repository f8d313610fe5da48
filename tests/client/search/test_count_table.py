from collections import Counter
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from okf_client.search.index import count_table
from okf_client.search.index.count_table import CountTable

KEYS = ["a", "ab", "b", "a b", "가", "가나", "1", "", "\x01", "\u2028", "\r"]
entries = st.tuples(st.sampled_from(KEYS), st.sampled_from(KEYS))
states = st.dictionaries(entries, st.integers(1, 12), max_size=12)


def changed(table, changes):
    return CountTable(memoryview(b"".join(table.packed_with(changes))))


@given(st.lists(states, min_size=1, max_size=4), st.booleans(), st.integers(1, 4))
def test_it_holds_what_a_counter_would(history, all_collide, most):
    hashed = (lambda _: 7) if all_collide else count_table.crc32
    with mock.patch.object(count_table, "crc32", hashed):
        table, before = CountTable(), {}
        for state in history:
            changes = Counter(state)
            changes.subtract(before)
            table, before = changed(table, changes), state
            for key in KEYS:
                own = sorted((-count, text) for (its, text), count in state.items() if its == key)
                assert (key in table) == bool(own)
                assert table.most_common(key, most) == [text for _, text in own[:most]]
        assert [*table.packed_with({})][-1] == [*changed(CountTable(), before).packed_with({})][-1]
