"""Reads stored profiles."""

from collections import Counter

from harness import run


def folded(place, *selectors, value_type="samples"):
    """The total of each stack, as a tuple that starts with the process if that is known."""
    totals = Counter()
    printed = run("profile", *selectors, "--type", value_type, "--format", "folded", *place.where).stdout
    for line in printed.splitlines():
        stack, _, value = line.rpartition(" ")
        totals[tuple(stack.split(";"))] += int(value)
    return totals


def within(stacks, *frames):
    """The total of the stacks in which those frames follow each other."""
    return sum(count for stack, count in stacks.items() if f";{';'.join(frames)};" in f";{';'.join(stack)};")
