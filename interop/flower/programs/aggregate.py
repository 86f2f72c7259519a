"""Has Flower's strategies aggregate the rounds of a JSON file, and prints the model that each round ends with.

Each round gives, for each client, its number of samples and what it adds to the model that it was sent.
"""

import json
import sys
from pathlib import Path

import numpy as np
from flwr.common import Code, FitRes, Status, ndarrays_to_parameters, parameters_to_ndarrays
from flwr.server import strategy


def models(name, options, first, rounds):
    model = [np.array(values) for values in first]
    aggregator = getattr(strategy, name)(initial_parameters=ndarrays_to_parameters(model), **options)
    for number, clients in enumerate(rounds, 1):
        results = []
        for samples, changes in clients:
            upload = ndarrays_to_parameters([values + change for values, change in zip(model, changes, strict=True)])
            results.append((None, FitRes(Status(Code.OK, ""), upload, samples, {})))
        parameters, _ = aggregator.aggregate_fit(number, results, [])
        model = parameters_to_ndarrays(parameters)
        yield [values.tolist() for values in model]


given = json.loads(Path(sys.argv[1]).read_text())
print(json.dumps([list(models(name, options, given["first"], given["rounds"])) for name, options in given["cases"]]))
