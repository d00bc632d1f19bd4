"""Calls a second from `calibrate judge`, against a mock that answers in 200 ms, with 64 calls in flight.

The rate is taken at the mock, from the first call's arrival to the last one's answer. The mock shares the machine.
"""

import argparse
import asyncio
import random
import re
import resource
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

from tests import services
from tests.judging import servers

DELAY, IN_FLIGHT, TARGET = 0.2, 64, 0.8


def serve(reply: bytes, arrivals: list[float]) -> int:
    """A server of a few lines, so that it takes little of the processor from what is measured. Returns its port."""
    response = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b" % (
        len(reply),
        reply,
    )

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while length := re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n")):
                await reader.readexactly(int(length[1]))
                arrivals.append(time.monotonic())
                await asyncio.sleep(DELAY)
                writer.write(response)
        except asyncio.IncompleteReadError:
            writer.close()

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(answer, "127.0.0.1", 0, backlog=256))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return server.sockets[0].getsockname()[1]


def write_inputs(folder: Path, items: int, provider: str, port: int) -> None:
    words = random.Random(0)

    def text(length: int) -> str:
        return " ".join(f"w{words.randrange(10_000)}" for _ in range(length))

    rows = (f"{n},{text(60)},{text(200)},{text(200)}\n" for n in range(items))
    (folder / "items.csv").write_text("id,prompt,response_a,response_b\n" + "".join(rows))
    model = {"openai": "gpt-4o-mini", "anthropic": "claude-haiku-4-5"}[provider]
    settings = {"name": "j", "provider": provider, "model": model, "base_url": f"http://127.0.0.1:{port}/v1"}
    settings |= {"api_key_env": servers.KEY_VARIABLE, "concurrency": IN_FLIGHT}
    (folder / "judge.toml").write_text("".join(f"{key} = {value!r}\n" for key, value in settings.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=3000, help="pairs; each takes two calls")
    parser.add_argument("--provider", choices=["openai", "anthropic"], default="openai")
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    say, arrivals = servers.Say("They are much alike. " * 25 + "\nVerdict: [[tie]]"), []
    reply = servers.openai_reply if options.provider == "openai" else servers.anthropic_reply
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        variables = {servers.KEY_VARIABLE: servers.KEY}
        if options.postgres:
            variables["DATABASE_URL"] = stack.enter_context(services.Postgres()).new_database()
        install = services.Install(folder, **variables)
        write_inputs(folder, options.items, options.provider, serve(reply(say, "mock"), arrivals))
        install.run("import", "p", "items.csv")
        used, started = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.monotonic()
        print(install.run("judge", "p", "judge.toml", "--max-cost", "1000").splitlines()[0])
        used, whole = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used, time.monotonic() - started
    assert len(arrivals) == 2 * options.items
    rate, ideal = len(arrivals) / (arrivals[-1] + DELAY - arrivals[0]), IN_FLIGHT / DELAY
    print(f"{rate:.0f} calls a second: {rate / ideal:.0%} of the ideal {ideal:.0f} (target: {TARGET:.0%}).")
    print(f"The whole command took {whole:.1f} s, and {1000 * used / len(arrivals):.1f} ms of processor time a call.")
    sys.exit(rate < TARGET * ideal)


if __name__ == "__main__":
    main()
