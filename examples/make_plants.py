"""Generate plants.csv, the example table: `python examples/make_plants.py`.

The plants are invented. Three species differ in height, leaves, petals, soil and sowing time. Some
measurements are missing, and 3% of the labels are wrong on purpose, for the reports to find.
"""

import csv
from datetime import date, timedelta
from pathlib import Path

import numpy as np

N_ROWS = 400
N_WRONG = 12
SOILS = ["clay", "loam", "sand"]
COLUMNS = ["height_cm", "leaf_width_cm", "petals", "soil", "sown", "species"]
# Typical height, leaf width and petals, the chance of each soil, and the usual day of sowing.
SPECIES = {
    "aster": (58, 1.7, 11, [0.5, 0.4, 0.1], 105),
    "clover": (24, 1.4, 6, [0.3, 0.5, 0.2], 85),
    "poppy": (46, 2.5, 5, [0.1, 0.3, 0.6], 70),
}


def plant(species: str, random: np.random.Generator) -> list[object]:
    height, leaf_width, petals, soil_chances, day = SPECIES[species]
    soil = str(random.choice(SOILS, p=soil_chances))
    growth = random.lognormal(0, 0.2) * {"clay": 0.95, "loam": 1.1, "sand": 0.9}[soil]
    return [
        round(height * growth, 1),
        "" if random.random() < 0.05 else round(leaf_width * random.lognormal(0, 0.18), 1),
        max(4, round(random.normal(petals, 0.2 * petals))),
        "" if random.random() < 0.03 else soil,
        date(2025, 1, 1) + timedelta(days=round(random.normal(day, 16))),
        species,
    ]


def generate() -> tuple[list[list[object]], list[int]]:
    """The rows, and the positions of those whose label is wrong."""
    random = np.random.default_rng(7)
    rows = [plant(str(random.choice(list(SPECIES))), random) for _ in range(N_ROWS)]
    wrong = sorted(random.choice(N_ROWS, N_WRONG, replace=False).tolist())
    for row in wrong:
        rows[row][-1] = str(random.choice([name for name in SPECIES if name != rows[row][-1]]))
    return rows, wrong


def main() -> None:
    rows, wrong = generate()
    with Path(__file__).with_name("plants.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([COLUMNS, *rows])
    print("Rows with a wrong label:", *wrong)


if __name__ == "__main__":
    main()
