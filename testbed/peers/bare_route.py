"""The least that FastAPI can do: `python -m testbed.peers.bare_route PORT FILE` serves FILE."""

import sys
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Response

if __name__ == "__main__":
    body, app = Path(sys.argv[2]).read_bytes(), FastAPI()

    @app.get("/v1/models/{name}/forecast")
    async def forecast(name: str) -> Response:
        return Response(body, media_type="application/json")

    uvicorn.run(app, port=int(sys.argv[1]), access_log=False, log_level="error")
