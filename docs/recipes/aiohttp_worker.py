import os
from contextlib import aclosing

import aiohttp
from aiohttp import web

import wholestream

SESSION = web.AppKey("session", aiohttp.ClientSession)


async def relay(request):
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    body = await request.json() | {"stream": True}
    async with request.app[SESSION].post(url, json=body) as upstream:
        if upstream.status != 200:
            return web.Response(status=upstream.status, body=await upstream.read())
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        # In place of: async for read in upstream.content.iter_any(): read.decode()
        async with aclosing(wholestream.arepair(upstream.content.iter_any(), api="chat")) as events:
            async for event in events:
                await response.write(event)
        return response


async def session(app):
    timeout = aiohttp.ClientTimeout(total=None, sock_read=120)
    async with aiohttp.ClientSession(timeout=timeout) as app[SESSION]:
        yield


app = web.Application()
app.cleanup_ctx.append(session)
app.router.add_post("/v1/chat/completions", relay)

if __name__ == "__main__":
    web.run_app(app, host="127.0.0.1", port=8000)
