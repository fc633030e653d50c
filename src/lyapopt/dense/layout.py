"""The records and codes through which Python describes a job to the compiled network kernel."""

import numpy as np

ACTIVATIONS = ("identity", "tanh", "gelu", "relu", "sigmoid", "sine")
IDENTITY, TANH, GELU, RELU, SIGMOID, SINE = range(len(ACTIVATIONS))
LOSSES = ("squared", "binary", "softmax")
SQUARED, BINARY, SOFTMAX = range(len(LOSSES))

# Tasks, combined with |
FORWARD, BACKWARD, PREDICT = 1, 2, 4

SPARE_ROWS = 3

LAYER = np.dtype(
    [
        ("inputs", np.intp),
        ("units", np.intp),
        ("activation", np.intp),
        ("first_param", np.intp),
        ("stride", np.intp),  # of a row of values or slopes: the units, padded; 1 marks a single output unit
        # Addresses:
        ("values", np.intp),
        ("slopes", np.intp),  # the backward pass turns them into the loss's derivatives
        ("weights", np.intp),  # in panels, the bias as the last row
        ("transposed", np.intp),
        ("gradient", np.intp),  # laid out as the weights
    ]
)

JOB = np.dtype(
    [
        ("depth", np.intp),
        ("rows", np.intp),
        ("tile", np.intp),  # rows that go through all layers together, so that they stay in cache
        ("keeps_rows", np.intp),  # 1 if values and slopes have room for all rows, 0 if for one tile
        ("loss", np.intp),
        ("l2", np.float64),
        # Addresses:
        ("layers", np.intp),
        ("inputs", np.intp),
        ("targets", np.intp),
        ("row_weights", np.intp),  # they sum to 1
        ("zeros", np.intp),
        ("ones", np.intp),
        ("cancel", np.intp),
    ]
)
