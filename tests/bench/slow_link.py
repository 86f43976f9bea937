"""A loopback proxy that delays each request, and counts requests and bytes: slow_link.py PORT UPSTREAM_PORT SECONDS

GET /counts gives the counts since the last such request, as JSON.
"""
import asyncio
import json
import re
import sys
from collections import Counter

PORT, UPSTREAM_PORT, DELAY = int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])
BLOCK = 1 << 20
counts: Counter[str] = Counter()


async def relay_body(head: bytes, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> int:
    if re.search(rb"(?im)^transfer-encoding: *chunked", head):
        total = 0
        while True:
            line = await source.readline()
            length = int(line.partition(b";")[0], 16)
            sink.write(line + await source.readexactly(length + 2))
            total += length
            if length == 0:
                return total
    stated = re.search(rb"(?im)^content-length: *(\d+)", head)
    total = left = int(stated[1]) if stated else 0
    while left:
        block = await source.read(min(left, BLOCK))
        if not block:
            raise ConnectionError
        sink.write(block)
        await sink.drain()
        left -= len(block)
    return total


async def serve(client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
    server, to_server = await asyncio.open_connection("127.0.0.1", UPSTREAM_PORT, limit=BLOCK)
    try:
        while True:
            head = await client.readuntil(b"\r\n\r\n")
            if head.startswith(b"GET /counts "):
                body = json.dumps({name: counts.pop(name, 0) for name in ("requests", "sent", "fetched")})
                to_client.write(f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
                continue
            counts["requests"] += 1
            await asyncio.sleep(DELAY)
            head, expects = re.subn(rb"(?im)^expect:.*\n", b"", head)
            if expects:
                to_client.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            to_server.write(head)
            counts.update(sent=await relay_body(head, client, to_server))
            reply = await server.readuntil(b"\r\n\r\n")
            to_client.write(reply)
            counts.update(fetched=await relay_body(reply, server, to_client))
    except (ConnectionError, asyncio.IncompleteReadError):
        return
    finally:
        to_client.close()
        to_server.close()


async def main() -> None:
    server = await asyncio.start_server(serve, "127.0.0.1", PORT, limit=BLOCK, backlog=4096)
    await server.serve_forever()


asyncio.run(main())
