import json

import numpy as np
import pandas as pd
import pytest

from trialsim import sim
from trialsim.sim.protocols import BaboonProtocol
from trialsim.stimuli.baboons import word_lists


def play(protocol, errors):
    """Answer everything rightly, but for the first `errors` showings of each block's new word."""
    protocol.start("DAN", np.random.default_rng(0))
    trials, correct, shown = [], None, 0
    while trial := protocol.next_trial(correct):
        shown = (shown if len(trials) % 100 else 0) + (trial["condition"] == "new")
        correct = trial["condition"] != "new" or shown > errors
        trials.append(trial)
    return pd.DataFrame(trials)


@pytest.mark.parametrize(("errors", "learned"), [(5, 9), (6, 1), (10, 1), (11, 0)])
def test_eighty_percent_on_the_new_word_brings_the_next(errors, learned):
    # The first word has 50 trials a block, and the others 25.
    trials = play(BaboonProtocol("DAN", trials=1000), errors)
    assert len(trials) == 1000 and trials.learned.iloc[-1] == learned
    assert trials.stimulus[trials.target == "word"].nunique() == learned + 1


def test_learned_words_go_on_when_the_pool_is_spent():
    trials = play(BaboonProtocol("DAN", lists=word_lists(["life", "wasp"], ["xqzt"]), trials=400), 0)
    assert trials.condition[200:].value_counts().to_dict() == {"learned": 100, "nonword": 100}


def test_a_saved_protocol_goes_on_alike():
    first, second = BaboonProtocol(), BaboonProtocol()
    rngs = np.random.default_rng(0), np.random.default_rng(0)
    first.start("DAN", rngs[0])
    second.start("DAN", rngs[1])
    for i in range(257):
        first.next_trial(i % 6 > 0)
    second.restore(json.loads(json.dumps(first.state())))
    rngs[1].bit_generator.state = rngs[0].bit_generator.state
    assert all(first.next_trial(i % 6 > 0) == second.next_trial(i % 6 > 0) for i in range(500))


def test_a_better_learner_earns_a_larger_vocabulary(tmp_path):
    protocol = BaboonProtocol("VIO", trials=2000)
    guessing, able = (
        sim.replay(protocol, f"letter-positions:lr=0.3,beta={b}", tmp_path / str(b)) for b in (0, 50)
    )
    assert guessing.trials().learned.max() == 0 and able.trials().learned.max() > 14
