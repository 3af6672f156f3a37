"""What investors have seen: draws of states, news and transition counts."""

from typing import NamedTuple

import numpy as np

from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.news_model import news_chain


class Seen(NamedTuple):
    """All that a history of states tells an investor, for a batch of histories.

    Every history is taken to follow a quarter of expansion. The states then alternate, so the
    number of switches gives today's state and both states' numbers of exits.
    """

    switches: Ints
    stays: Ints
    """By state first."""

    @property
    def state(self) -> Ints:
        """Today's: 0 in an expansion and 1 in a recession."""
        return self.switches % 2

    @property
    def exits(self) -> Ints:
        """How often each state has been left, by state first."""
        return np.array([(self.switches + 1) // 2, self.switches // 2])

    def then(self, state: Ints | int) -> "Seen":
        """After one more quarter, in `state`."""
        stayed = self.state == state
        counted = np.array([stayed & (self.state == 0), stayed & (self.state == 1)])
        return Seen(self.switches + ~stayed, self.stays + counted)

    def take(self, positions: Ints) -> "Seen":
        """From the last axis."""
        return Seen(self.switches[..., positions], self.stays[..., positions])


def nothing_seen(count: int) -> Seen:
    """A batch of histories at their start."""
    return Seen(np.zeros(count, dtype=np.int64), np.zeros((2, count), dtype=np.int64))


def joined(parts: list[Seen]) -> Seen:
    """Several batches as one."""
    return Seen(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))


class Histories(NamedTuple):
    """Draws of what investors have seen by each quarter, and of that quarter's news."""

    seen: Seen
    """Flat, quarter by quarter."""
    news: Ints
    """Quarters by draws."""

    @property
    def states(self) -> Ints:
        """Quarters by draws."""
        return self.seen.state.reshape(self.news.shape)


def observed_histories(states: Ints, news: Ints) -> Histories:
    """Counts the transitions along known paths, which are quarters by draws."""
    quarters = [nothing_seen(states.shape[1])]
    for state in states:
        quarters.append(quarters[-1].then(state))
    return Histories(joined(quarters[1:]), news)


def filtered_histories(
    filtered: Floats, chain: Floats, draws: int, random: np.random.Generator
) -> Histories:
    """Each quarter's draws of state, news and counts, given the data through that quarter.

    `filtered` is quarters by four states, and `chain` is quarters by (q11, q22, chi). Each draw
    keeps one past for either state today, and extends whichever of yesterday's two pasts the
    backward transition probability picks.
    """
    ahead = news_chain(*chain.T).ahead
    own = np.arange(draws)
    pasts = joined([nothing_seen(draws).then(state) for state in (0, 1)])
    quarters, news = [], np.empty((len(filtered), draws), dtype=np.int64)
    for quarter, chances in enumerate(filtered):
        four_state = np.searchsorted(chances.cumsum()[:3], random.random(draws), side="right")
        quarters.append(pasts.take(four_state // 2 * draws + own))
        news[quarter] = four_state % 2
        joint = (chances.reshape(2, 2, 1) * ahead[..., quarter]).sum(axis=1)
        from_recession = random.random(draws) < (joint[1] / joint.sum(axis=0))[:, None]
        pasts = joined([pasts.take(from_recession[j] * draws + own).then(j) for j in (0, 1)])
    return Histories(joined(quarters), news)
