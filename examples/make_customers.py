"""A made-up table of customers, some of whom leave, for the notebook."""

import numpy as np
import pandas as pd


def customers(n_rows: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    plan = rng.choice(["monthly", "yearly", "family"], n_rows, p=[0.5, 0.3, 0.2])
    complaints = rng.poisson(0.8, n_rows)
    logins = rng.gamma(3, 4, n_rows).round()
    autopay = rng.random(n_rows) < 0.6
    risk = 2 * (plan == "monthly") + 1.4 * complaints - 0.3 * logins - 1.5 * autopay - 1
    return pd.DataFrame(
        {
            "customer": [f"C{seed}-{number:05}" for number in range(n_rows)],
            "plan": pd.Categorical(plan),
            "joined": pd.Timestamp("2022-01-01")
            + pd.to_timedelta(rng.integers(0, 900, n_rows), "D"),
            "logins": np.where(rng.random(n_rows) < 0.05, np.nan, logins),
            "complaints": complaints,
            "autopay": autopay,
            "churn": rng.random(n_rows) < 1 / (1 + np.exp(-risk)),
        }
    )
