"""A loopback TCP relay that adds a round trip. It leaves TLS and HTTP/2 to the two ends."""

import asyncio
import contextlib
import threading


@contextlib.contextmanager
def delayed(port, seconds):
    loop = asyncio.new_event_loop()

    async def carry(reader, writer):
        with contextlib.suppress(OSError):
            while data := await reader.read(1 << 20):
                loop.call_later(seconds / 2, writer.write, data)
        await asyncio.sleep(seconds)
        writer.close()

    async def relay(reader, writer):
        server_reader, server_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(carry(reader, server_writer), carry(server_reader, writer))

    server = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        loop.call_soon_threadsafe(server.close)
