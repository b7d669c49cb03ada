"""Pictures. They need the `plot` extra."""

from dnn_client.plots.canvas import FORMATS, check_plot
from dnn_client.plots.evaluation import plot_evaluation, plot_mistakes
from dnn_client.plots.explanations import plot_importance
from dnn_client.plots.forecasts import plot_forecast
from dnn_client.plots.production import plot_comparison, plot_drift
from dnn_client.plots.training import plot_epochs, plot_first_layer

__all__ = [
    "FORMATS",
    "check_plot",
    "plot_comparison",
    "plot_drift",
    "plot_epochs",
    "plot_evaluation",
    "plot_first_layer",
    "plot_forecast",
    "plot_importance",
    "plot_mistakes",
]
