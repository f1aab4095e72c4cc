"""Reads stored profiles."""

from collections import Counter


def folded(place, *selectors, value_type="samples"):
    """The total of each stack, as a tuple that starts with the process if that is known."""
    totals = Counter()
    for session in place.sessions():
        if selectors[0] == "--session" and session["id"] != selectors[1]:
            continue
        if selectors[0] == "--device" and session["device"] != selectors[1]:
            continue
        chains = {}
        for chain, name in place.sql(session["id"], "SELECT callchain_id, name FROM perf_frame"):
            chains[chain] = (*chains.get(chain, ()), name)
        query = f"SELECT process, callchain_id, value FROM perf_value WHERE type = '{value_type}'"
        for process, chain, value in place.sql(session["id"], query):
            totals[((process,) if process else ()) + chains[chain]] += value
    return totals


def within(stacks, *frames):
    """The total of the stacks in which those frames follow each other."""
    return sum(count for stack, count in stacks.items() if f";{';'.join(frames)};" in f";{';'.join(stack)};")
