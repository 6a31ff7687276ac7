"""The run loop stops when it should. Left alone, these runs would take years."""

import signal
import threading

import numpy as np
import pytest

import gibbous as gb
from gibbous.compiler.kernel import GraphChain
from gibbous.run.loop import Schedule, run_chains
from gibbous.run.progress import progress_display

ENDLESS = Schedule(burn_in=10**14, draws=1, thin=1)


class Idle:
    def __init__(self):
        self.burnt, self.sampled = [], []

    def burn(self, count):
        self.burnt.append(count)

    def sample(self, count, since, thin, into):
        self.sampled.append(count)


def test_ctrl_c_stops_compiled_chains(monkeypatch):
    model = gb.parse_model("model { m ~ dt(0, 1, 3)  y ~ dnorm(m, 1) }", {"y": 1})
    burn, once = GraphChain.burn, threading.Lock()

    def interrupted(chain, count):
        if chain.sweeps > 1000 and once.acquire(blocking=False):
            signal.raise_signal(signal.SIGINT)
        burn(chain, count)

    monkeypatch.setattr(GraphChain, "burn", interrupted)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    try:
        with pytest.raises(KeyboardInterrupt):
            gb.sample(model, burn_in=ENDLESS.burn_in, jobs=2)
    finally:
        signal.signal(signal.SIGINT, handler)
    for thread in threading.enumerate():
        if thread.name.startswith("gibbous"):
            thread.join(60)
            assert not thread.is_alive()


def test_an_error_in_one_chain_stops_the_others():
    class Slow(Idle):
        def burn(self, count):
            threading.Event().wait(0.2)  # longer than a batch, so that batches never grow

    class Failing(Idle):
        def burn(self, count):
            raise gb.GibbousError("no")

    with pytest.raises(gb.GibbousError, match="no"):
        run_chains([Slow(), Failing()], ENDLESS, np.empty((2, 1, 0)), 2, lambda done: None)


def test_a_cheap_burn_in_does_not_make_the_first_batch_of_draws_long():
    chain = Idle()
    run_chains([chain], Schedule(10**6, 500, 3), np.empty((1, 500, 0)), 1, lambda done: None)
    assert (sum(chain.burnt), sum(chain.sampled), chain.sampled[0]) == (10**6, 1500, 1)


@pytest.mark.parametrize(("chains", "label"), [(2, "chain 2"), (20, "20 chains")])
def test_progress_goes_to_standard_error(capsys, chains, label):
    with progress_display(chains, Schedule(5, 5, 1), shown=True) as report:
        report([10] * chains)
    printed = capsys.readouterr()
    assert not printed.out and label in printed.err and "done" in printed.err
