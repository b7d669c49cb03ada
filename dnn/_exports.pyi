from dnn.data.reading import Reading as Reading
from dnn.data.reporting import DnnWarning as DnnWarning, Reporter as Reporter
from dnn.errors import DnnError as DnnError
from dnn.evaluation.comparison import Comparison as Comparison, compare as compare
from dnn.evaluation.metrics import Evaluation as Evaluation
from dnn.evaluation.results import Threshold as Threshold
from dnn.explain.results import Importance as Importance
from dnn.forecasting.results import Forecast as Forecast
from dnn.formats.model_file import load as load
from dnn.model import Model as Model
from dnn.monitoring.results import Drift as Drift
from dnn.prediction import Explanation as Explanation, Prediction as Prediction
from dnn.training.fitting import fit as fit
from dnn.tutorial import neuralNetwork as neuralNetwork
