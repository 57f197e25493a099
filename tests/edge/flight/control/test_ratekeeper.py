import numpy as np
import pytest

from edge.flight.control import ratekeeper


class Clock:
    now_s = 0.0

    def monotonic(self):
        return self.now_s

    def sleep(self, seconds):
        self.now_s += seconds


def ticks_with(news_s, monkeypatch, stall_at=None):
    """Return the times of two seconds of ticks. Each takes in the news that has come."""
    monkeypatch.setattr(ratekeeper, "time", clock := Clock())
    waiting = [*news_s, np.inf]

    def wait_for_news(seconds):
        clock.now_s = max(min(waiting[0], clock.now_s + seconds), clock.now_s)
        return waiting[0] <= clock.now_s

    beat, ticks = ratekeeper.Ratekeeper(0.0, even=False), []
    while clock.now_s < 2:
        ticks.append(clock.now_s)
        waiting[:] = [time_s for time_s in waiting if time_s > clock.now_s]
        clock.sleep(0.3 if len(ticks) == stall_at else 0.001)
        beat.ticked(ticks[-1])
        beat.rest(wait_for_news)
    return np.array(ticks)


def test_findings_of_ten_frames_a_second_wait_for_no_tick(monkeypatch):
    news_s = np.arange(0.107, 1.9, 0.1) + np.random.default_rng(0).uniform(-0.004, 0.004, 18)
    ticks = ticks_with(news_s, monkeypatch)
    assert (ticks[np.searchsorted(ticks, news_s)] - news_s).max() <= 0.001
    assert np.diff(ticks).max() == pytest.approx(0.02)


def test_a_flood_of_news_adds_at_most_a_third_to_the_ticks(monkeypatch):
    assert 100 <= len(ticks_with(np.arange(0, 2, 0.0005), monkeypatch)) <= 134


def test_a_stall_is_not_made_up_for(monkeypatch):
    assert len(ticks_with([], monkeypatch, stall_at=10)) <= 100 - 15 + 3
