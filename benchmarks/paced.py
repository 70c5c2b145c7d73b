"""1,000 paced streams at once, over loopback. The server and each reader have a process of their own."""

import asyncio
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import httpx2
import openai

import wholestream
from benchmarks import readers, streams

STREAMS, EVENTS, PAUSE = 1_000, 100, 0.3
READS, TEXT = streams.healthy(EVENTS)


def allow_many_sockets():
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, STREAMS * 4), hard))


def serve(ports):
    async def reply(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n")
        writer.write(b"transfer-encoding: chunked\r\nconnection: close\r\n\r\n")
        for read in READS:
            await asyncio.sleep(PAUSE)
            writer.write(b"%x\r\n%s\r\n" % (len(read), read))
        writer.write(b"0\r\n\r\n")
        await reader.read()
        writer.close()

    async def run():
        server = await asyncio.start_server(reply, "127.0.0.1", 0, backlog=STREAMS)
        ports.put(server.sockets[0].getsockname()[1])
        await server.serve_forever()

    allow_many_sockets()
    asyncio.run(run())


def read_all(port, reader, wrapped):
    """CPU µs an event, and KiB of peak memory a stream."""

    async def run():
        http = httpx2.AsyncClient(limits=httpx2.Limits(max_connections=None), timeout=120, trust_env=False)
        async with openai.AsyncOpenAI(
            api_key="none", base_url=f"http://127.0.0.1:{port}/v1", http_client=http
        ) as client:
            if wrapped:
                wholestream.wrap(client)
            client.chat.completions  # noqa: B018 - its imports are not part of the cost
            memory, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
            texts = await asyncio.gather(*(reader(client) for _ in range(STREAMS)))
            cost = (time.process_time() - start) / STREAMS / EVENTS * 1e6
        if set(texts) != {TEXT}:
            raise SystemExit("another text was read")
        return cost, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - memory) / STREAMS

    allow_many_sockets()
    return asyncio.run(run())


def main():
    print(f"\n{STREAMS} streams at once over loopback, {EVENTS} events each, {PAUSE} s apart")
    context = multiprocessing.get_context("forkserver")  # a spawned child would inherit our peak memory
    ports = context.Queue()
    server = context.Process(target=serve, args=(ports,), daemon=True)
    server.start()
    try:
        port, baseline = ports.get(timeout=60), None
        for name, reader, wrapped in (
            ("SDK loop", readers.async_sdk_loop, False),
            ("SDK loop, wrapped", readers.async_sdk_loop, True),
            ("adeltas", readers.adeltas, False),
        ):
            with ProcessPoolExecutor(1, context) as pool:
                cost, memory = pool.submit(read_all, port, reader, wrapped).result()
            baseline = baseline or cost
            print(f"  {name:24}{cost:8.1f} µs of CPU an event ({cost / baseline:.2f}x), {memory:.0f} KiB a stream")
    finally:
        server.terminate()
        server.join()
