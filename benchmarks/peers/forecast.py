"""statsforecast's forecasts as JSON, for arguments: a JSON file of series, the season and the horizon."""

import json
import sys
from pathlib import Path

import numpy as np
from statsforecast.models import MSTL, AutoETS, AutoTheta

LONGEST_ETS_SEASON = 24

series, season, horizon = json.loads(Path(sys.argv[1]).read_text()), int(sys.argv[2]), int(sys.argv[3])
models = {"AutoETS": (AutoETS if season <= LONGEST_ETS_SEASON else MSTL)(season), "AutoTheta": AutoTheta(season)}
found = {
    name: [model.forecast(np.array(y), horizon)["mean"].tolist() for y in series] for name, model in models.items()
}
print(json.dumps(found))
