"""A caller's own file, for the operations whose request holds a sample of rows."""

from itertools import chain

from dnn.data.reporting import Collector
from dnn.data.weights import SampleWeights
from dnn.errors import InvalidInput
from dnn.evaluation.holdout import labelled_sample
from dnn.matching import Matcher
from dnn.monitoring.drift import sampled
from dnn.schema import Schema
from dnn_api import data as wire
from dnn_api.evaluation import write_labelled
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.loaded import LoadedModels
from dnn_server.execution.tasks import Source, Task
from dnn_server.operations.evaluate import LabelColumns
from dnn_server.operations.explain import Request
from dnn_server.operations.uploads import Upload


class SampleLabelled(Task[bytes]):
    """Gives a LabelledData message."""

    source: Source
    schema: Schema
    columns: LabelColumns

    def run(self, reporter: Collector) -> bytes:
        matcher = Matcher(self.schema, self.source.reading, self.columns.target)
        data = matcher.dataset(self.source.file, None, reporter, SampleWeights(self.columns.weight))
        write_labelled(labelled_sample(data, self.schema, reporter), message := pb.LabelledData())
        return message.SerializeToString()


class SampleInputs(Task[bytes]):
    """Gives a Data message."""

    source: Source
    schema: Schema

    def run(self, reporter: Collector) -> bytes:
        parts = Matcher(self.schema, self.source.reading).parts(self.source.file, reporter)
        if (first := next(parts, None)) is None:
            raise InvalidInput("the file has no rows of data")
        wire.write(sampled(chain([first], parts), self.schema), data := pb.Data())
        return data.SerializeToString()


async def add_sample(request: Request | pb.GetDriftRequest, upload: Upload, models: LoadedModels) -> None:
    """Completes a request as a client would. Its `data` names the file's columns."""
    schema = (await models.get(request.model)).schema
    request.model, source = schema.reference, await upload.source()
    rows: pb.Data | pb.LabelledData
    task: Task[bytes]
    if isinstance(request, pb.GetDriftRequest):
        rows, task = request.inputs, SampleInputs(source=source, schema=schema)
    else:
        rows, task = request.data, SampleLabelled(source=source, schema=schema, columns=LabelColumns.of(request.data))
    content = await upload.workspace.run(task)
    models.settings.check("max_message_mib", len(content), "the size of the rows")
    rows.ParseFromString(content)
