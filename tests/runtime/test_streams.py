import asyncio
import hashlib
import re
import time
from contextlib import aclosing
from pathlib import Path

import pytest

from minikube.api.streams import STDERR, STDOUT, LogOptions
from minikube.runtime.errors import Gone, StartError
from minikube.runtime.spec import Security
from tests.support.waiting import eventually


async def collect(session):
    streams = {STDOUT: bytearray(), STDERR: bytearray()}
    async for stream, data in session.output():
        streams[stream] += data
    code = await session.wait()
    await session.close()
    return streams[STDOUT], streams[STDERR], code


async def test_exec_runs_as_the_container_does_and_reports_its_code(pods):
    container = await pods.start("touch /tmp/here; echo up; sleep 600", env={"A": "b"}, security=Security(user="101"))
    await pods.printed(container, "up")

    session = await pods.runtime.exec(container.id, ["sh", "-c", "echo $A $(id -u); ls /tmp >&2; exit 4"])

    assert await collect(session) == (b"b 101\n", b"here\n", 4)
    with pytest.raises(StartError, match="executable file not found"):
        await pods.runtime.exec(container.id, ["nope"])
    await pods.runtime.stop_container(container.id, 0)
    with pytest.raises(Gone):
        await pods.runtime.exec(container.id, ["true"])


async def test_a_slow_reader_gets_everything_and_holds_the_writer_back(pods):
    container = await pods.start("sleep 600")
    session = await pods.runtime.exec(container.id, ["sh", "-c", "seq 2000000; touch /done"])
    await asyncio.sleep(0.5)

    assert await pods.exec(container, "ls /done 2>/dev/null") == ""
    stdout, _, code = await collect(session)
    assert (stdout.count(b"\n"), stdout[-8:], code) == (2_000_000, b"2000000\n", 0)


async def test_much_input_arrives_whole(pods):
    container, data = await pods.start("sleep 600"), bytes(range(256)) * 256
    session = await pods.runtime.exec(container.id, ["sh", "-c", "sleep 0.2; md5sum"], stdin=True)

    for _ in range(100):
        await session.write(data)
    await session.close_stdin()

    assert (await collect(session))[0].split()[0].decode() == hashlib.md5(data * 100).hexdigest()


async def test_input_that_nobody_reads_does_not_end_the_supervisor(pods):
    container = await pods.start("exec <&-; echo closed; exec sleep 600", stdin=True)
    await pods.printed(container, "closed")
    session = await pods.runtime.attach(container.id, stdin=True)

    await session.write(b"into a broken pipe")
    await session.close_stdin()

    assert await collect(session) == (b"", b"", 0)
    assert await pods.exec(container, "echo alive") == "alive"


async def test_a_terminal_has_a_size_and_ctrl_c(pods):
    container = await pods.start("sleep 600")
    script = "read go; tty; stty size; echo $TERM; exec sleep 600"
    session, seen = await pods.runtime.exec(container.id, ["sh", "-c", script], stdin=True, tty=True), b""

    await session.resize(100, 30)
    await session.write(b"\n")
    async for _, data in session.output():
        if (seen := seen + data).endswith(b"xterm\r\n"):
            await session.write(b"\x03")

    assert seen.split()[:4] == [b"/dev/pts/0", b"30", b"100", b"xterm"]
    assert await session.wait() == 130
    await session.close()


async def test_closing_a_session_kills_its_command(pods):
    container = await pods.start("sleep 600")
    session = await pods.runtime.exec(container.id, ["sh", "-c", "yes | cat"])

    await session.close()

    async def gone():
        return not re.search(r"^[RS].*yes", await pods.exec(container, "ps -o stat,comm"), re.MULTILINE)

    await eventually(gone)


async def test_a_session_that_waits_for_a_child_can_be_given_up(pods):
    container = await pods.start("sleep 600")
    script = "(while kill -0 $$; do sleep 0.01; done 2>&-; echo orphan; exec yes) &"
    session = await pods.runtime.exec(container.id, ["sh", "-c", script])
    assert (await anext(session.output()))[1].startswith(b"orphan")

    await session.close()

    async def gone():
        return not re.search(r"^[RS].*yes", await pods.exec(container, "ps -o stat,comm"), re.MULTILINE)

    await eventually(gone)


@pytest.mark.parametrize("tty", [False, True])
async def test_attaching_and_detaching_leave_the_container_running(pods, tty):
    container = await pods.start(stdin=True, tty=tty)
    first = await pods.runtime.attach(container.id, stdin=True)
    await first.write(b"answer=$((6 * 7)); echo set$answer\n")
    await pods.printed(container, "set42")
    await first.close()

    second = await pods.runtime.attach(container.id, stdin=True)
    await second.write(b"echo got$answer; exit 5\n")
    stdout, _, code = await collect(second)

    assert b"got42" in stdout and code == 0


async def test_stdin_once_ends_with_its_first_client(pods):
    container = await pods.start("wc -c", stdin=True, stdin_once=True)
    session = await pods.runtime.attach(container.id, stdin=True)

    await session.write(b"four")
    await session.close_stdin()

    assert await collect(session) == (b"4\n", b"", 0)


async def test_logs_can_be_cut_by_lines_time_and_size(pods):
    container = await pods.start("echo one; echo two; read go; echo three; printf unfinished", stdin=True)
    await pods.printed(container, "two")
    between = time.time()
    session = await pods.runtime.attach(container.id, stdin=True)
    await session.write(b"\n")
    await collect(session)

    assert await pods.log(container, follow=True) == "one\ntwo\nthree\nunfinished"
    assert await pods.log(container, tail_lines=2) == await pods.log(container, since=between) == "three\nunfinished"
    assert await pods.log(container, tail_lines=0) == ""
    assert await pods.log(container, tail_lines=99, limit_bytes=5) == "one\nt"
    assert re.match(r"\d{4}-\d\d-\d\dT[\d:]{8}\.\d{9}Z one\n", await pods.log(container, timestamps=True))


async def test_a_very_long_line_stays_one_line(pods):
    container = await pods.start("head -c 300000 /dev/zero | tr '\\0' x; echo")

    assert (await pods.log(container, follow=True, timestamps=True))[31:] == "x" * 300_000 + "\n"


async def test_logs_rotate_and_a_follower_keeps_up(pods):
    container = await pods.start("seq 100; while read n; do seq $n $((n + 99)); done", stdin=True, log_bytes=2000)
    session, followed = await pods.runtime.attach(container.id, stdin=True), []

    async for chunk in pods.runtime.logs(container.id, LogOptions(follow=True)):
        followed += map(int, chunk.split())
        if followed[-1] == 1000:
            await pods.runtime.stop_container(container.id, 0)
        elif followed[-1] % 100 == 0:
            await session.write(b"%d\n" % (followed[-1] + 1))
    await session.close()

    assert followed == list(range(1, 1001))
    assert (await pods.log(container)).split() == [str(n) for n in range(801, 1001)]
    assert (await pods.log(container, tail_lines=150)).split()[0] == "851"


async def test_a_follower_that_is_slower_than_the_container_loses_no_line(pods):
    container = await pods.start("echo 0; until [ -e /go ]; do sleep 0.05; done; seq 300000", log_bytes=100_000)
    followed = b""

    async for chunk in pods.runtime.logs(container.id, LogOptions(follow=True)):
        if not followed:
            await pods.exec(container, "touch /go")
        followed += chunk
        await asyncio.sleep(0.01)

    assert followed.split() == [b"%d" % number for number in range(300001)]


@pytest.mark.parametrize("follow", [True, False])
async def test_a_slow_reader_holds_three_files_at_most_and_does_not_stop_the_container(pods, follow):
    container = await pods.start("while :; do seq 20000; sleep 0.01; done", log_bytes=4 << 20)
    await pods.printed(container, "20000\n1\n")

    def held():
        return [link for link in Path("/proc/self/fd").iterdir() if f"{container.id}/log" in str(link.resolve())]

    async def is_deleted():
        return any("(deleted)" in str(link.resolve()) for link in held())

    async with aclosing(pods.runtime.logs(container.id, LogOptions(follow=follow))) as chunks:
        await anext(chunks)
        await eventually(is_deleted)
        for _ in range(30 if follow else 3):  # A file is 32 chunks.
            await anext(chunks)
            await asyncio.sleep(0.25)
            assert len(held()) <= (3 if follow else 2)
        last = await pods.log(container, tail_lines=1, timestamps=True)

        async def has_gone_on():
            return await pods.log(container, tail_lines=1, timestamps=True) > last

        await eventually(has_gone_on)
