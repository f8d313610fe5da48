"""The limit of the stack: Litestar handlers that return prebuilt bytes and check nothing."""

import sys
from pathlib import Path

import uvicorn
from litestar import Litestar, Response, post


def main(port: int, folder: Path) -> None:
    full, unchanged = (folder / "full.gz").read_bytes(), (folder / "unchanged.gz").read_bytes()
    headers = {"content-encoding": "gzip"}

    @post("/full", status_code=200)
    async def answer_full() -> Response[bytes]:
        return Response(full, media_type="application/json", headers=headers)

    @post("/unchanged", status_code=200)
    async def answer_unchanged() -> Response[bytes]:
        return Response(unchanged, media_type="application/json", headers=headers)

    uvicorn.run(
        Litestar([answer_full, answer_unchanged], openapi_config=None),
        port=port,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
    )


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
