"""Where the replicas are at the start: as far apart as the rules ask, and in proportion to what each store holds."""

import random
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, count
from typing import NamedTuple

from wireproof_simulator.kernel.machines import Site
from wireproof_simulator.scenario.setup import Setup, labels_of
from wireproof_simulator.worlds.prophet.rules import admits
from wireproof_simulator.worlds.prophet.section import Prophet, Rule

COMFORTABLE = 0.7
"""If equal shares would fill a disk beyond this, stores get shares by the size of their disks."""


class Seats(NamedTuple):
    """One shard's machines."""

    size: int
    voters: Sequence[int]
    """The leader's first."""
    learners: Sequence[int] = ()


Tree = list["Tree"] | int
"""Machines, grouped by one location label at each level."""


def lay_out(setup: Setup, section: Prophet, rules: Sequence[Rule], seed: int) -> Iterator[Seats]:
    """In key order."""
    if section.snapshot:
        yield from setup.loaded[section.snapshot].shards
        return
    sites = setup.sites[: section.stores]
    weights = _weights(sites, section.shards * section.shard_size * sum(rule.count for rule in rules))
    dice = random.Random(f"layout {seed}")
    admitted = [[index for index, site in enumerate(sites) if admits(rule, labels_of(site))] for rule in rules]
    # The choosiest rule goes first, since a machine that two rules draw stays with the earlier.
    ordered = sorted((pair for pair in zip(admitted, rules, strict=True) if pair[0]), key=lambda pair: len(pair[0]))
    draws = [_draw(rule, machines, sites, weights, section.shards, dice) for machines, rule in ordered]
    led = [0] * len(sites)
    if len(ordered) == 1 and ordered[0][1].role == "voter":  # Nearly every cluster, and there is nothing to sort out.
        for voters in draws[0]:
            voters.remove(leader := min(voters, key=led.__getitem__))
            led[leader] += 1
            yield Seats(section.shard_size, [leader, *voters])
        return
    for drawn in zip(*draws, strict=True):
        seats: dict[str, list[int]] = {"leader": [], "voter": [], "follower": [], "learner": []}
        taken: list[int] = []
        for (machines, rule), chosen in zip(ordered, drawn, strict=True):
            if taken and (kept := [each for each in chosen if each not in taken]) != chosen:
                free = [each for each in machines if each not in taken and each not in kept]
                chosen = kept + dice.sample(free, min(len(free), len(chosen) - len(kept)))
            seats[rule.role] += chosen
            taken += chosen
        leader = min(seats["leader"] or seats["voter"] or taken, key=led.__getitem__)
        led[leader] += 1
        learners = [each for each in seats["learner"] if each != leader]
        yield Seats(section.shard_size, [leader, *[m for m in taken if m != leader and m not in learners]], learners)


def data_within_used(sites: Sequence[Site], rules: Sequence[Rule]) -> float:
    """The most that the shards can hold, one copy of each, if no store is to get more than it has in use."""
    weights, copies = _weights(sites, 0), Counter[int]()
    for rule in rules:
        if machines := [index for index, site in enumerate(sites) if admits(rule, labels_of(site))]:
            copies.update(_chances(rule, machines, sites, weights)[1])
    return min((weights[machine] / share for machine, share in copies.items() if share > 0), default=0)


def _weights(sites: Sequence[Site], data: int) -> list[int]:
    if used := [site.used for site in sites if site.used is not None]:
        mean = sum(used) // len(used)
        return [max(1, mean if site.used is None else site.used) for site in sites]
    fits = data / len(sites) <= COMFORTABLE * min(site.disk for site in sites)
    return [1 if fits else site.disk for site in sites]


def _draw(
    rule: Rule, machines: list[int], sites: Sequence[Site], weights: list[int], shards: int, dice: random.Random
) -> Iterator[list[int]]:
    """Systematic sampling. The machines lie on a line, each as long as its chance of holding a replica of a shard,
    and a shard takes those under points that are 1 apart. So it never meets a machine or a zone of length 1 twice.
    """
    replicas = min(rule.count, len(machines))
    tree, chances = _chances(rule, machines, sites, weights)
    for first in range(0, shards, len(machines)):
        line = _shuffled(tree, dice)
        ends = list(accumulate([chances[machine] for machine in line]))
        batch, offset = min(len(machines), shards - first), dice.uniform(0.1, 0.9)
        points = [(position + offset) / batch for position in dice.sample(range(batch), batch)]
        columns = [[line[bisect(ends, point + replica)] for point in points] for replica in range(replicas)]
        yield from map(list, zip(*columns, strict=True))


def _chances(
    rule: Rule, machines: list[int], sites: Sequence[Site], weights: list[int]
) -> tuple[Tree, dict[int, float]]:
    """That each machine holds one of the rule's replicas of a shard."""
    tree = _group(machines, [labels_of(site) for site in sites], rule.location_labels)
    chances: dict[int, float] = {}
    _share_out(tree, min(rule.count, len(machines)), weights, chances)
    return tree, chances


def _group(machines: list[int], labels: Sequence[dict[str, str]], keys: Sequence[str]) -> Tree:
    if not keys:
        return list(machines)
    groups: dict[str, list[int]] = {}
    for machine in machines:
        groups.setdefault(labels[machine][keys[0]], []).append(machine)
    return [_group(members, labels, keys[1:]) for members in groups.values()]


def _leaves(tree: Tree) -> list[int]:
    return [tree] if isinstance(tree, int) else list(chain.from_iterable(map(_leaves, tree)))


def _shuffled(tree: Tree, dice: random.Random) -> list[int]:
    if isinstance(tree, int):
        return [tree]
    line: list[int] = []
    for branch in dice.sample(tree, len(tree)):
        line += [branch] if isinstance(branch, int) else _shuffled(branch, dice)
    return line


def _share_out(tree: Tree, total: float, weights: list[int], chances: dict[int, float]) -> None:
    """By weight, but no branch gets more than the widest spread allows."""
    if isinstance(tree, int):
        chances[tree] = total
        return
    leaves = [_leaves(branch) for branch in tree]
    most = next(n for n in count(1) if sum(min(n, len(each)) for each in leaves) > total - 1e-9)
    branches = [
        (min(most, len(each)), sum(weights[machine] for machine in each), branch)
        for each, branch in zip(leaves, tree, strict=True)
    ]
    weight_left = sum(weight for _, weight, _ in branches)
    for cap, weight, branch in sorted(branches, key=lambda each: each[0] / each[1]):
        share = min(cap, total * weight / weight_left)
        _share_out(branch, share, weights, chances)
        total, weight_left = total - share, weight_left - weight
