"""The adaptive schedule: the rate stays level while the validation loss gains, and then falls to nothing."""

from dnn.training.progress import Position

GAIN = 0.001  # of the loss. Less is no reason to go on.
# The wait for another gain: this share of the epochs up to the last one, and at least so many epochs and steps.
PATIENCE, FEWEST_EPOCHS, FEWEST_STEPS = 0.3, 2, 150
FALL = 0.25  # its length, over that of the level stretch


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
