"""Every route. They are tried in this order, so the busiest come first."""

from dnn_server.transports.http.routes import (
    about,
    encoders,
    explaining,
    jobs,
    models,
    open_inference,
    page,
    predicting,
    scoring,
    training,
)

ROUTES = [
    *predicting.ROUTES,
    *open_inference.ROUTES,
    *training.ROUTES,
    *jobs.ROUTES,
    *models.ROUTES,
    *scoring.ROUTES,
    *explaining.ROUTES,
    *encoders.ROUTES,
    *about.ROUTES,
    *page.ROUTES,
]
ROUTES.append(about.describing(ROUTES))
