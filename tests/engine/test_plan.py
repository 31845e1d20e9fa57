from hypothesis import given
from hypothesis import strategies as st

from stylescope.engine.plan import rectangles, share_prefixes, waves

SEQUENCES = st.lists(
    st.lists(st.sampled_from([[1] * 20, [2] * 9, [1], [3]]), min_size=1, max_size=4).map(lambda runs: sum(runs, [])),
    min_size=1,
    max_size=20,
)


@given(SEQUENCES)
def test_each_sequence_is_its_prefixes_then_its_leaf(sequences):
    levels, leaves = share_prefixes(sequences, [len(sequence) - 1 for sequence in sequences])
    known = {0: []}
    for level in levels:
        known |= {prefix.row: known[prefix.parent] + prefix.tokens for prefix in level}
    assert sorted(leaf.row for leaf in leaves) == list(range(len(sequences)))
    for leaf in leaves:
        assert leaf.tokens and leaf.start == len(known[leaf.parent])
        assert known[leaf.parent] + leaf.tokens == sequences[leaf.row]


def test_a_template_and_each_style_are_computed_once():
    grid = [[0] * 20 + [style] * 8 + [task] * 5 for style in (1, 2, 3) for task in range(10, 20)]
    levels, leaves = share_prefixes(grid, [32] * 30)
    assert [[len(prefix.tokens) for prefix in level] for level in levels] == [[20], [8, 8, 8]]
    assert {len(leaf.tokens) for leaf in leaves} == {5}


@given(SEQUENCES, st.integers(1, 200), st.integers(0, 10))
def test_batches_keep_to_their_limits(sequences, most_tokens, most_padding):
    _, leaves = share_prefixes(sequences, [0] * len(sequences))
    batches = list(rectangles(leaves, most_tokens, most_padding))
    assert sorted(leaf.row for batch in batches for leaf in batch) == list(range(len(sequences)))
    for batch in batches:
        area = len(batch) * len(batch[0].tokens)
        assert area <= most_tokens or len(batch) == 1
        assert 0 <= area - sum(len(leaf.tokens) for leaf in batch) <= most_padding


@given(st.lists(st.integers(1, 100), max_size=40))
def test_waves_cover_every_row_within_the_budget(lengths):
    found = list(waves(lengths, lambda length: 300 // length))
    assert sorted(row for wave in found for row in wave) == list(range(len(lengths)))
    assert all(len(wave) * max(lengths[row] for row in wave) <= 300 for wave in found)
