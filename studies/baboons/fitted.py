"""Each baboon's network, as fitted to its learning curve and to nothing else.

Made by `trialsim study baboons --refit`: generated strings, seed 0, the grid in `rules.NETWORK`.
"""

FITTED = {
    "DAN": "lenet:kernel=9,lr=0.0001",
    "ART": "lenet:kernel=9,lr=0.0001",
    "CAU": "lenet:kernel=9,lr=0.0001",
    "DOR": "lenet:kernel=9,lr=0.0001",
    "VIO": "lenet:kernel=9,lr=0.0001",
    "ARI": "lenet:kernel=9,lr=0.0001",
}
