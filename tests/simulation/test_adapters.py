"""Each simulator runs an M/G/1 queue, whose mean wait the Pollaczek-Khinchine formula gives."""

import numpy as np
import pytest
from scipy import stats

import jaxgen
from jaxgen.simulation import adapters

LEVELS = (np.arange(2000) + 0.5) / 2000
END = 12_000
WAIT = 0.5 * 1.25 / (2 * (1 - 0.5))


@pytest.fixture(scope="module")
def gaps(classic):
    return classic(x=stats.expon(scale=2).ppf(LEVELS))


@pytest.fixture(scope="module")
def lengths(classic):
    return classic(x=stats.gamma(4, scale=0.25).ppf(LEVELS))


def test_simpy(gaps, lengths):
    env, waits, service = pytest.importorskip("simpy").Environment(), [], lengths.stream(seed=1)
    server = pytest.importorskip("simpy").Resource(env)

    def customer():
        arrived = env.now
        with server.request() as turn:
            yield turn
            waits.append(env.now - arrived)
            yield adapters.simpy_timeout(env, service)

    adapters.simpy_source(env, gaps.stream(), customer)
    env.run(END)
    assert np.mean(waits) == pytest.approx(WAIT, rel=0.15)


def test_salabim(gaps, lengths):
    sim = pytest.importorskip("salabim")
    env = sim.Environment(yieldless=False, time_unit="minutes")
    server, service = sim.Resource(), adapters.salabim_distribution(lengths.stream(seed=1))

    class Customer(sim.Component):
        def process(self):
            yield self.request(server)
            yield self.hold(service)

    sim.ComponentGenerator(Customer, iat=adapters.salabim_distribution(gaps.stream()))
    env.run(END)
    assert server.requesters().length_of_stay.mean() == pytest.approx(WAIT, rel=0.15)
    hours = adapters.salabim_distribution(gaps.stream(), time_unit="hours")
    assert hours() == pytest.approx(60 * gaps.stream()())


def ciw_records(arrivals, service, seed, end):
    ciw = pytest.importorskip("ciw")
    network = ciw.create_network(
        arrival_distributions=[arrivals], service_distributions=[service], number_of_servers=[1]
    )
    ciw.seed(seed)
    simulation = ciw.Simulation(network)
    simulation.simulate_until_max_time(end)
    return simulation.get_all_records()


def test_ciw_follows_its_own_seed(gaps, lengths):
    pytest.importorskip("ciw")
    both = [adapters.ciw_distribution(model.stream()) for model in (gaps, lengths)]

    def wait(seed, end):
        return np.mean([record.waiting_time for record in ciw_records(*both, seed, end)])

    assert wait(0, END) == pytest.approx(WAIT, rel=0.15)
    assert wait(1, 200) == wait(1, 200) != wait(2, 200)


def test_ciw_conditions_follow_the_clock(service, job):
    every_hour = pytest.importorskip("ciw").dists.Deterministic(60)
    lengths = adapters.ciw_distribution(
        service.stream(given=job), lambda t, ind: {"load": 0.9 if t > END else 0.1}
    )
    records = ciw_records(every_hour, lengths, 0, 2 * END)
    early, late = np.array_split([record.service_time for record in records], 2)
    assert late.mean() / early.mean() == pytest.approx(np.exp(0.8), rel=0.25)


@pytest.mark.parametrize("value", [-0.1, float("nan"), "a", (1, 2)])
def test_what_is_no_delay_is_refused(value):
    with pytest.raises(jaxgen.InputError, match="no delay"):
        adapters.delay(lambda: value)
