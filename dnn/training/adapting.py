"""The adaptive schedule. The validation rows decide when the rate falls, and how hard the weights are held back."""

import math

from dnn.training.progress import Position

GAIN = 0.001  # of the loss. Less is no reason to go on.
# The wait for another gain: this share of the epochs up to the last one, and at least so many epochs and steps.
PATIENCE, FEWEST_EPOCHS, FEWEST_STEPS = 0.3, 2, 400
FALL = 0.25  # its length, over that of the level stretch
LEAST_STRICT, MOST_STRICT = 0.2, 8.0
STRICTER_BY_STEP, STRICTER_BY_EPOCH = 1 / 160, 0.2  # in its logarithm; the second is a limit


def longest_course(epochs: int) -> tuple[int, int]:
    """The epoch after which the rate falls, and the last, if the loss never stops gaining."""
    return min(epochs - 1, round(epochs / (1 + FALL))), epochs


def course_after(at: Position, loss: float, course: tuple[int, int], steps_in_epoch: int) -> tuple[int, int]:
    """Notes the latest epoch's validation loss. Returns the course from here on."""
    if at.gain_loss is None or loss < at.gain_loss * (1 - GAIN):
        at.gain_epoch, at.gain_loss = at.epoch, loss
    wait = max(PATIENCE * at.gain_epoch, FEWEST_EPOCHS, FEWEST_STEPS / steps_in_epoch)
    falls_from, end = course
    if at.epoch >= falls_from or at.epoch - at.gain_epoch < wait:
        return course
    return at.epoch, min(end, at.epoch + max(1, round(FALL * at.epoch)))


def strictness_after(strictness: float, is_overfitted: bool, steps_in_epoch: int) -> float:
    change = min(STRICTER_BY_EPOCH, STRICTER_BY_STEP * steps_in_epoch)
    return min(MOST_STRICT, max(LEAST_STRICT, strictness * math.exp(change if is_overfitted else -change)))
