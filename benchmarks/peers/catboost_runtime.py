"""An MLServer runtime for CatBoost that uses no pandas. A record is one tensor of numbers and one of texts."""

from catboost import CatBoostClassifier
from mlserver import MLModel
from mlserver.types import InferenceResponse, ResponseOutput
from mlserver.utils import get_model_uri


class CatBoostRuntime(MLModel):
    async def load(self):
        self.model = CatBoostClassifier().load_model(await get_model_uri(self.settings))
        return True

    async def predict(self, payload):
        numbers, texts = (tensor.data.root for tensor in payload.inputs)
        data = self.model.predict_proba([*numbers, *texts], thread_count=1).tolist()
        output = ResponseOutput(name="probabilities", shape=[len(data)], datatype="FP64", data=data)
        return InferenceResponse(model_name=self.name, outputs=[output])
