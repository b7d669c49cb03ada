from dnn_client.cli import flags
from dnn_client.cli.groups import AsJson, with_flags
from dnn_client.cli.output import show_result
from dnn_client.client import Client


@with_flags(client=flags.connection)
def health(client: Client, as_json: AsJson = False) -> None:
    """It uses the standard gRPC health check, and exits with 1 if the answer is anything else."""
    client.check_health()
    show_result(as_json, {"status": "SERVING"}, "SERVING")
