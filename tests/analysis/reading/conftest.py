import numpy as np
import pandas as pd
import pytest
import wordfreq


@pytest.fixture(scope="session")
def simulate():
    """Simulated readers of simulated stories, whose surprisal goes with frequency and length as real text's does."""
    vocabulary = np.array([word for word in wordfreq.top_n_list("en", 3000) if word.isalpha()])
    frequency = np.array([wordfreq.word_frequency(word, "en") for word in vocabulary])

    def make(
        effects=(4, 2, 1),
        readers=12,
        stories=6,
        words=100,
        seed=0,
        noise=30,
        slope_sd=0,
        item_sd=0,
        preview=0,
    ):
        rng = np.random.default_rng(seed)
        n = stories * words
        drawn = rng.choice(len(vocabulary), n, p=frequency / frequency.sum())
        place = np.arange(n) % words % 10
        text = pd.Series(vocabulary[drawn])
        text = text.where(place > 0, text.str.capitalize()) + np.where(place == 9, ".", "")
        story = pd.DataFrame({"context": (np.arange(n) // words).astype(str), "stimulus": text})
        story["surprisal_bits"] = -0.3 * np.log2(frequency[drawn]) + rng.gamma(2, 2, n)
        by_lag = story.groupby("context").surprisal_bits.shift
        own = 3 * text.str.len() + effects[0] * story.surprisal_bits
        mean = (
            250 + own + sum(effect * by_lag(lag, fill_value=0) for lag, effect in enumerate(effects[1:], 1))
        )
        mean += preview * own.groupby(story.context).shift(-1, fill_value=0)
        mean += item_sd * (rng.normal(size=n) + np.repeat(rng.normal(size=n // 10 + 1), 10)[:n])

        trials = pd.concat(
            [story.assign(subject=f"r{reader}") for reader in range(readers)], ignore_index=True
        )
        slopes = rng.normal(0, slope_sd, (readers, 1)) * (story.surprisal_bits.to_numpy() - 7)
        speeds = rng.uniform(0, 4 * noise, (readers, 1))
        return trials.assign(
            rt=(mean.to_numpy() + slopes + speeds + rng.normal(0, noise, (readers, n))).ravel()
        )

    return make


@pytest.fixture(scope="session")
def moved():
    """The trials with each time put `early` words before its own."""
    return lambda trials, early: trials.assign(rt=trials.groupby(["subject", "context"]).rt.shift(-early))
