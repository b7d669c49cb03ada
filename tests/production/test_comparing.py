import asyncio

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import log_loss

import dnn
from dnn_client import AsyncClient, InvalidInput, InvalidSetting
from tests.decisions.data import SMALL, regressor, rows
from tests.production.data import lender, loans, novice
from tests.support import QUICK, blobs

NEW = loans(400, 1)


def test_the_interval_is_that_of_a_paired_t_test():
    old, new = (model.evaluate(NEW) for model in (novice(), lender()))
    is_good = (NEW.outcome == "good").to_numpy()
    losses = [-np.log(each.prediction.outputs[np.arange(400), is_good.astype(int)]) for each in (new, old)]
    (found,), (back,) = (dnn.compare(pair).differences for pair in ([old, new], [new, old]))
    assert (found.lower, found.upper) == pytest.approx(stats.ttest_rel(*losses).confidence_interval(), rel=1e-3)
    assert found.difference == pytest.approx(
        np.diff([log_loss(is_good, e.prediction.outputs) for e in (old, new)])[0], rel=1e-4
    )
    assert (found.verdict, back.verdict) == ("better", "worse")
    assert found.changed == (old.prediction.labels != new.prediction.labels).sum() == found.fixed + found.broken
    assert found.fixed - found.broken == round(400 * (new.metrics["accuracy"] - old.metrics["accuracy"]))


def test_the_interval_of_an_rmse_is_that_of_a_bootstrap_with_weights_too():
    table, _, amount = rows(1500, seed=3)
    other, rng = dnn.fit(*rows(300)[::2], **SMALL), np.random.default_rng(0)
    weights = rng.exponential(size=1500)
    pair = [model.evaluate(table, amount, sample_weight=weights) for model in (regressor(), other)]
    (found,), draws = dnn.compare(pair).differences, rng.integers(0, 1500, (2000, 1500))
    old, new = (np.average(np.square(e.prediction.values - amount)[draws], 1, weights[draws]) ** 0.5 for e in pair)
    assert found.upper - found.lower == pytest.approx(np.ptp(np.quantile(new - old, [0.025, 0.975])), rel=0.1)
    assert found.changed is None


def test_another_threshold_changes_labels_and_no_loss():
    models = [lender(), lender().with_threshold(recall=0.95)]
    (found,) = dnn.compare([model.evaluate(NEW) for model in models]).differences
    assert (found.verdict, found.difference) == ("cannot tell", 0)
    assert found.changed > 20


def test_a_few_rows_tell_nothing():
    (found,) = dnn.compare([model.evaluate(NEW[NEW.rate < 9][:10]) for model in (novice(), lender())]).differences
    assert (found.upper < 0, found.verdict) == (True, "cannot tell")


def test_labels_are_matched_by_name_where_the_classes_differ():
    x, y = blobs(600)
    two, three = (dnn.fit(x[:300][rows], y[:300][rows], hidden=[8], epochs=60) for rows in (y[:300] > 0, y[:300] >= 0))
    x, y = x[300:], y[300:]
    (found,) = dnn.compare([model.evaluate(x, y) for model in (two, three)]).differences
    assert (found.verdict, found.changed) == ("better", (two.predict(x).labels != three.predict(x).labels).sum())


def test_what_does_not_compare_is_refused(client, model):
    table, outcome, amount = rows(100)
    other = dnn.fit(table, outcome, **QUICK).evaluate(table, outcome)
    with pytest.raises(InvalidInput, match="they do regression of 'target' and classification"):
        dnn.compare([regressor().evaluate(table, amount), other])
    with pytest.raises(InvalidInput, match="other rows or other targets"):
        dnn.compare([regressor().evaluate(table, each) for each in (amount, -amount)])
    with pytest.raises(InvalidSetting, match="two or more"):
        client.compare(model, *blobs())


@pytest.mark.full
def test_the_command_reads_a_pipe_once_for_all_and_says_it_plainly(server, client, cli, name):
    for model in (novice(), lender(), novice()):
        client.import_model(name, model)
    versions = [f"{name}:{version}" for version in (1, 2, 3)]
    said = cli("compare", *versions, "-", "--plot", "c.png", input=NEW.to_csv(index=False))
    assert f"{name}:2 is better than {name}:1" in said and f"cannot tell {name}:3 from {name}:1" in said
    assert (cli.folder / "c.png").stat().st_size > 10_000

    async def call():
        async with AsyncClient(server.address) as aio:
            return await aio.compare(versions[:2], NEW)

    NEW.to_csv(cli.folder / "d.csv", index=False)
    (found,), line = asyncio.run(call()).differences, cli.json("compare", *versions[:2], "d.csv")["models"][1]
    assert {key: line[key] for key in vars(found)} == pytest.approx(vars(found))
