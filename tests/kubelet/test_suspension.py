"""Timeouts across a suspension. Blocking the loop is what SIGSTOP does; moving the wall clock is what a sleep does."""

import asyncio
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from minikube.api import clock
from minikube.images.image import ImageError
from minikube.kubelet.pulls import ImagePuller
from minikube.kubelet.suspension import Countdown, retry_if_suspended
from minikube.kubelet.waiting import wait
from tests.support.pods import container, pod


@pytest.fixture
def sleep_the_machine(virtual_clock, monkeypatch):
    def sleep(seconds):
        before = clock.source
        monkeypatch.setattr(clock, "source", lambda: before() + seconds)

    return sleep


@pytest.mark.looptime
@pytest.mark.parametrize("seconds", [0, 0.1, 30])
async def test_a_countdown_ends_on_time(virtual_clock, seconds):
    began = clock.now()

    with closing(Countdown(seconds)) as countdown, pytest.raises(TimeoutError):
        async with countdown.timeout():
            await asyncio.sleep(100)

    assert clock.now() - began == pytest.approx(seconds, abs=0.01)
    assert countdown.seconds_left == 0 and not countdown.was_suspended


async def test_a_countdown_does_not_count_time_for_which_the_process_was_stopped():
    with closing(Countdown(0.7)) as countdown:
        async with countdown.timeout():
            time.sleep(0.8)
            await asyncio.sleep(0.01)

    assert countdown.was_suspended and countdown.seconds_left > 0


@pytest.mark.looptime
async def test_a_long_wait_ends_soon_after_the_machine_has_slept_through_it(sleep_the_machine):
    waiting = asyncio.create_task(wait(asyncio.Event(), 3000))
    await asyncio.sleep(100)
    assert not waiting.done()

    sleep_the_machine(3600)

    await asyncio.wait_for(waiting, 30)


@pytest.mark.looptime
async def test_a_pull_that_a_sleep_broke_is_made_again_without_a_back_off(sleep_the_machine):
    image, attempts, warnings = SimpleNamespace(size=1), [], []

    async def pull(name, *credentials, **options):
        attempts.append(name)
        if len(attempts) > 1:
            return image
        sleep_the_machine(60)
        raise ImageError("cannot reach the registry")

    live = SimpleNamespace(
        pod=pod("web"),
        node=SimpleNamespace(images=SimpleNamespace(lookup=lambda name: None, pull=pull)),
        normal=lambda *event: None,
        warning=lambda *event: warnings.append(event),
    )

    assert await ImagePuller(live, None).image_for(container()) is image
    assert warnings == []


@pytest.mark.looptime
async def test_a_failure_counts_in_the_end_even_if_every_attempt_is_interrupted(sleep_the_machine):
    async def attempt():
        sleep_the_machine(60)
        raise ImageError("cannot reach the registry")

    with pytest.raises(ImageError):
        await retry_if_suspended(attempt)
