from typing import Annotated

from typer import Argument

from dnn.data.reading import Reading
from dnn.errors import InvalidSetting, counted
from dnn.evaluation.comparison import CANNOT_TELL, Comparison
from dnn_client.cli import flags
from dnn_client.cli.groups import AsJson, with_flags
from dnn_client.cli.output import format_metric, label, show, show_table, to_json
from dnn_client.cli.terminal import tell_notices
from dnn_client.client import Client
from dnn_client.plots import check_plot
from dnn_client.plots.production import plot_comparison


@with_flags(reading=flags.file_format, client=flags.connection)
def compare(
    client: Client,
    reading: Reading,
    arguments: Annotated[
        list[str],
        Argument(
            metavar="MODEL MODEL... FILE",
            help="The file has the true targets. Rows that any was trained on are left out.",
        ),
    ],
    target: flags.Target = None,
    weight: flags.Weight = None,
    plot: flags.Plot = None,
    as_json: AsJson = False,
) -> None:
    """Each is set against the first, row by row. It is better or worse if the 95% interval of the difference in loss
    leaves out 0.
    """
    *models, file = arguments
    if len(models) < 2:
        raise InvalidSetting("give two or more models and then a file, as in `dnn compare risk@prod risk test.csv`")
    if plot:
        check_plot(plot)
    comparison = client.compare(models, file, target=target, weight=weight or "", reading=reading)
    tell_notices(client.reporter, comparison.notices)
    if plot:
        plot_comparison(comparison, plot)
    if as_json:
        show(to_json(comparison.to_dict()))
    else:
        show_comparison(comparison)


def show_comparison(comparison: Comparison) -> None:
    scores, first = comparison.scores, comparison.models[0]
    rows = [
        [label(name), *(format_metric(name, own[name]) if name in own else "" for own in scores)] for name in scores[0]
    ]
    show_table([[counted(comparison.rows, "row"), *comparison.models], *rows])
    for each in comparison.differences:
        show()
        if each.verdict == CANNOT_TELL:
            show(f"cannot tell {each.model} from {first}")
        else:
            show(f"{each.model} is {each.verdict} than {first}")
        middle, lower, upper = map(_signed, (each.difference, each.lower, each.upper))
        doubt = comparison.doubt or f"95% interval {lower} to {upper}"
        show(f"  {label(comparison.metric)} {middle} ({doubt})")
        if each.changed is not None:
            right = f": {each.fixed:,} become right, and {each.broken:,} wrong" if each.changed else ""
            show(f"  the label changes in {counted(each.changed, 'row')}{right}")


def _signed(value: float) -> str:
    return f"{value:+,.0f}" if 100 <= abs(value) < 1e15 else f"{value:+.3g}"
