"""Train a digit classifier, quantise its weights, and save each model's held-out logits."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifier

TRAIN_ROW_COUNT = 600

images, digits = load_digits(return_X_y=True)
model = RidgeClassifier().fit(images[:TRAIN_ROW_COUNT], digits[:TRAIN_ROW_COUNT])
test_images = images[TRAIN_ROW_COUNT:]


def compute_logits(weights):
    """Return the logits for the test images of the model with `weights` as its coefficients."""
    return test_images @ weights.T + model.intercept_


def quantise_weights(weights, bit_width):
    """Return `weights` as floats after symmetric per-tensor quantisation to `bit_width` bits."""
    max_integer = 2 ** (bit_width - 1) - 1
    scale = np.abs(weights).max() / max_integer
    return np.round(weights / scale) * scale


np.save("fp32.npy", compute_logits(model.coef_))
for bit_width in (4, 8, 12):
    np.save(f"int{bit_width}.npy", compute_logits(quantise_weights(model.coef_, bit_width)))
# The true labels, which the guide uses to simulate manual labelling.
np.save("answer_key.npy", digits[TRAIN_ROW_COUNT:])
