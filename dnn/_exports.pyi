from dnn.data.reading import Reading as Reading
from dnn.data.reporting import DnnWarning as DnnWarning, Reporter as Reporter
from dnn.errors import DnnError as DnnError
from dnn.formats.model_file import load as load
from dnn.model import Model as Model
from dnn.prediction import Prediction as Prediction
from dnn.training.fitting import fit as fit
from dnn.tutorial import neuralNetwork as neuralNetwork
