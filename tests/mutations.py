"""Damage to a reader's input, for property tests."""

from hypothesis import strategies as st

_TYPED = b"0123456789 \t\r\n=,.-+\"'[]{}<>/#\\exi\0\xff"


@st.composite
def mutated(draw, sound, alphabet=_TYPED):
    """With a stretch replaced, inserted, deleted or repeated, or with the end cut off."""
    first = draw(st.randoms(use_true_random=True)).randrange(len(sound))  # evenly, where integers() favours the ends
    last = first + draw(st.sampled_from([0, 1, 1, 2, 8, 30, len(sound)]))
    new = draw(st.lists(st.sampled_from(alphabet), max_size=3).map(bytes) | st.just(sound[first:last] * 2))
    return sound[:first] + new + sound[last:]
