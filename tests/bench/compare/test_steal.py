"""Measurements that the host has disturbed are taken again."""

import pytest
import steal


@pytest.mark.parametrize(("percents", "chosen"), [([5], 0), ([6, 1], 1), ([30, 8, 20], 1)])
def test_the_least_disturbed_of_a_few_tries_counts(monkeypatch, percents, chosen):
    readings = [reading for percent in percents for reading in ((7, 1000), (7 + percent, 1100))]
    monkeypatch.setattr(steal, "read_ticks", lambda: readings.pop(0))
    rates = iter([300, 100, 200])
    figures = steal.least_disturbed(lambda: {"rate": next(rates)})
    assert figures == {"rate": [300, 100][chosen], "stolen_percent": percents[chosen]}
    assert not readings


@pytest.mark.parametrize(("seconds", "tries"), [(10, 3), (20, 2), (60, 1)])
def test_a_long_measurement_is_not_taken_again(monkeypatch, seconds, tries):
    taken = []
    monkeypatch.setattr(steal, "read_ticks", lambda: (50 * len(taken), 100 * len(taken)))
    monkeypatch.setattr(steal.time, "monotonic", lambda: seconds * len(taken))
    figures = steal.least_disturbed(lambda: taken.append(seconds) or {"rate": 1})
    assert (len(taken), figures["stolen_percent"]) == (tries, 50)


def test_the_kernels_counts_are_read():
    stolen, total = steal.read_ticks()
    assert 0 <= stolen < total
