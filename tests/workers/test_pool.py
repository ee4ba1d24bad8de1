import asyncio
import math
import os
import signal
import time

import numpy as np
import pytest

from truerisk.workers import forkserver
from truerisk.workers.pool import Overran, Pool, ProcessDied


def on_a_pool(test):
    async def run():
        forkserver.start()
        pool = Pool(1, niceness=0, memory_mb=1_500, configure=int)
        try:
            await asyncio.wait_for(test(pool), 90)
        finally:
            await pool.close()

    return lambda: asyncio.run(run())


async def gone(pid):
    while True:
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return True
        await asyncio.sleep(0.02)


@on_a_pool
async def test_time_runs_out_inside_c_code(pool):
    pid = await pool.run("a", 60, os.getpid)
    with pytest.raises(Overran):
        await pool.run("a", 0.2, math.factorial, 10**9)
    assert await gone(pid)
    assert await pool.run("a", 60, math.factorial, 5) == 120


@on_a_pool
async def test_memory_runs_out_inside_c_code(pool):
    with pytest.raises(MemoryError):
        await pool.run("a", 60, np.ones, 2**28)
    assert len(await pool.run("a", 60, np.ones, 2**10)) == 2**10


@on_a_pool
async def test_cancelling_a_call_kills_its_process_and_a_cancelled_waiter_loses_no_slot(pool):
    pid = await pool.run("a", 60, os.getpid)
    calls = [asyncio.create_task(pool.run("a", 600, time.sleep, 600)) for _ in range(3)]
    await asyncio.sleep(0.05)
    for call in calls:
        call.cancel()
    assert await gone(pid)
    assert pool.idle == 1
    assert await pool.run("a", 60, os.getpid) != pid


@on_a_pool
async def test_a_process_that_dies_is_replaced(pool):
    with pytest.raises(ProcessDied, match="-9"):
        await pool.run("a", 60, signal.raise_signal, signal.SIGKILL)
    assert await pool.run("a", 60, abs, -1) == 1


@on_a_pool
async def test_workspaces_take_turns(pool):
    order = []

    async def call(workspace):
        order.append(await pool.run(workspace, 60, str, workspace))

    await asyncio.gather(*map(call, "aaaaabb"))
    assert "".join(order) == "aababaa"
