"""The adaptive schedule: the validation loss decides when the learning rate decays, and how strongly to regularise."""

import math

from dnn.training.progress import TrainerState

GAIN = 0.001  # of the loss. Less is no reason to go on.
# The wait for another gain: this share of the epochs up to the last one, and at least so many epochs and steps.
PATIENCE, FEWEST_EPOCHS, FEWEST_STEPS = 0.3, 2, 400
DECAY_SHARE = 0.25  # its length, over that of the constant rate
MIN_REGULARIZATION, MAX_REGULARIZATION = 0.2, 8.0
DROPOUT_FROM = 0.25  # a regularisation scale. Below it the network underfits, and the noise only slows it.
CHANGE_PER_STEP, CHANGE_PER_EPOCH = 1 / 160, 0.2  # in its logarithm; the second is a limit


def longest_lr_schedule(epochs: int) -> tuple[int, int]:
    """The epoch after which the rate decays, and the last, if the loss never stops gaining."""
    return min(epochs - 1, round(epochs / (1 + DECAY_SHARE))), epochs


def lr_schedule_after(
    at: TrainerState, loss: float, lr_schedule: tuple[int, int], steps_in_epoch: int
) -> tuple[int, int]:
    """Notes the latest epoch's validation loss. Returns the schedule from here on."""
    if at.gain_loss is None or loss < at.gain_loss * (1 - GAIN):
        at.gain_epoch, at.gain_loss = at.epoch, loss
    wait = max(PATIENCE * at.gain_epoch, FEWEST_EPOCHS, FEWEST_STEPS / steps_in_epoch)
    decay_start, end = lr_schedule
    if at.epoch >= decay_start or at.epoch - at.gain_epoch < wait:
        return lr_schedule
    return at.epoch, min(end, at.epoch + max(1, round(DECAY_SHARE * at.epoch)))


def regularization_scale_after(regularization_scale: float, is_overfitted: bool, steps_in_epoch: int) -> float:
    change = min(CHANGE_PER_EPOCH, CHANGE_PER_STEP * steps_in_epoch)
    return min(
        MAX_REGULARIZATION,
        max(MIN_REGULARIZATION, regularization_scale * math.exp(change if is_overfitted else -change)),
    )
