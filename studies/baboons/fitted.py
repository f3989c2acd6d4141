"""Each baboon's network, as fitted to its learning curve and to nothing else.

Made by `trialsim study baboons --refit`: generated strings, seed 0, the grid in `rules.NETWORK`.
"""

FITTED = {
    "DAN": "lenet:kernel=4,lr=0.00025",
    "ART": "lenet:kernel=4,lr=0.0001",
    "CAU": "lenet:kernel=9,lr=6e-05",
    "DOR": "lenet:kernel=4,lr=0.00015",
    "VIO": "lenet:kernel=4,lr=6e-05",
    "ARI": "lenet:kernel=5,lr=6e-05",
}
