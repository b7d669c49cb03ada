import asyncio

import numpy as np
import pytest

from dnn_client import AsyncClient, Client, JobFailed, NotFound
from tests.support import PENGUINS, Recorder, ServerProcess, blobs


def test_it_has_the_blocking_clients_methods():
    assert {name for name in vars(Client) if name[0] != "_"} - set(vars(AsyncClient)) == {"pin"}


def test_train_watch_predict_and_errors(server, client, name):
    async def main():
        async with AsyncClient(server.address, reporter=Recorder()) as aio:
            job = await aio.train(name, PENGUINS, target="species", epochs=3, members=1)
            assert [epoch.number async for epoch in job] == [1, 2, 3]
            assert (await job.wait()).version == await aio.set_alias(name, "prod") == 1
            for answer in await asyncio.gather(*(aio.predict(f"{name}@prod", PENGUINS) for _ in range(5))):
                np.testing.assert_array_equal(answer.probabilities, client.predict(name, PENGUINS).probabilities)
            with pytest.raises(NotFound, match="there is no model"):
                await aio.predict("absent", [[1.0]])
            with pytest.raises(JobFailed, match="diverged"):
                await (await aio.train(f"{name}2", *blobs(), learning_rate=1e9)).wait()

    asyncio.run(main())


@pytest.mark.full
def test_a_watcher_rides_out_a_restart(tmp_path):
    async def main():
        async with AsyncClient(server.address, reporter=Recorder()) as aio:
            numbers = []
            async for epoch in await aio.train("m", *blobs(2000), hidden=[8], epochs=200, batch_size=16):
                numbers.append(epoch.number)
                if epoch.number == 2:
                    server.kill()
                    server.start()
            assert numbers == list(range(1, 201))

    with ServerProcess(tmp_path) as server:
        asyncio.run(main())
