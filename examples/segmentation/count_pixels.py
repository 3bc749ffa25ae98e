"""Count the pixels of 60 synthetic street scenes by true label and by two models' predictions."""

import csv

import numpy as np

LABELS = ["road", "car", "pole"]
ROAD, CAR, POLE = range(len(LABELS))
IMAGE_COUNT = 60
IMAGE_SIZE = 128
CAR_HEIGHT = 40
CAR_WIDTH = 50
POLE_ROWS = slice(20, 100)
POLE_WIDTH = 4
POLE_COLUMN_OFFSET = 50

rng = np.random.default_rng(0)


def generate_true_mask():
    """Return a segmentation mask of a road with one car and one pole at random positions."""
    mask = np.full((IMAGE_SIZE, IMAGE_SIZE), ROAD)
    car_top, car_left, pole_position = rng.integers(10, 70, size=3)
    pole_left = POLE_COLUMN_OFFSET + pole_position
    mask[car_top : car_top + CAR_HEIGHT, car_left : car_left + CAR_WIDTH] = CAR
    mask[POLE_ROWS, pole_left : pole_left + POLE_WIDTH] = POLE
    return mask


def build_mask(is_pole, is_car):
    """Return the segmentation mask for the Boolean masks `is_pole`, in front, and `is_car`."""
    return np.select([is_pole, is_car], [POLE, CAR], default=ROAD)


def predict_baseline_mask(true_mask):
    """Return `true_mask` with the car shifted down by 1 to 4 pixels."""
    is_car = np.roll(true_mask == CAR, rng.integers(1, 5), axis=0)
    return build_mask(true_mask == POLE, is_car)


def predict_candidate_mask(true_mask):
    """Return `true_mask` with the pole's top truncated, and the car shifted by at most 1 pixel."""
    last_truncated_row = rng.integers(35, 60)
    is_pole = (true_mask == POLE) & (np.arange(IMAGE_SIZE) > last_truncated_row)[:, None]
    is_car = np.roll(true_mask == CAR, rng.integers(0, 2), axis=0)
    return build_mask(is_pole, is_car)


with open("pixels.csv", "w", newline="") as file:
    writer = csv.writer(file)
    writer.writerow(["image", "truth", "baseline", "candidate", "count"])
    for image_id in range(IMAGE_COUNT):
        true_mask = generate_true_mask()
        masks = [true_mask, predict_baseline_mask(true_mask), predict_candidate_mask(true_mask)]
        # Each column is one pixel's (true, baseline, candidate) label indices.
        pixels = np.stack(masks).reshape(len(masks), -1)
        combinations, counts = np.unique(pixels, axis=1, return_counts=True)
        for label_indices, count in zip(combinations.T, counts, strict=True):
            writer.writerow([image_id, *(LABELS[index] for index in label_indices), count])
