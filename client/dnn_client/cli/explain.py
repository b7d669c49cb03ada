import msgspec

from dnn.data.reading import Reading
from dnn_client.cli import flags
from dnn_client.cli.groups import AsJson, with_flags
from dnn_client.cli.output import show, show_table, to_json
from dnn_client.cli.terminal import terminal_of
from dnn_client.client import Client
from dnn_client.plots import check_plot
from dnn_client.plots.explanations import plot_importance

MOST_LINES = 50


@with_flags(reading=flags.file_format, client=flags.connection)
def explain(
    client: Client,
    reading: Reading,
    model: flags.Model,
    file: flags.LabelledFile = None,
    target: flags.Target = None,
    weight: flags.Weight = None,
    plot: flags.Plot = None,
    as_json: AsJson = False,
) -> None:
    """A column's importance is how much the loss rises when it is shuffled. --plot also shows how the answer moves
    with the top few. To explain one answer, see `dnn predict --explain`.
    """
    if plot:
        check_plot(plot)
    info, terminal = client.get_model(model), terminal_of(client.reporter)
    found = client.explain(info.reference, file, **flags.for_file(file, target, weight, reading))
    terminal.clear()
    if plot:
        plot_importance(found, info, plot)
    if as_json:
        show(to_json({"model": info.reference, **msgspec.to_builtins(found)}))
        return
    terminal.say(f"{info.reference} has a loss of {found.loss:.4g} on {found.rows:,} rows")
    rows = [(name, f"{rise:.3g}", f"{found.standard_errors[name]:.2g}") for name, rise in found.importance.items()]
    show_table([("column", "rise when shuffled", "standard error"), *rows[:MOST_LINES]])
    if len(rows) > MOST_LINES:
        terminal.say(f"and {len(rows) - MOST_LINES:,} more, which --json has")
