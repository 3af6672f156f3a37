"""`tailcast serve`, `worker`, `demo` and `compile`."""

import gc
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from tailcast_app.cli.startup import open_store, override_settings

commands = typer.Typer()

Host = Annotated[str | None, typer.Option(help="Any address but loopback makes keys necessary.")]
Port = Annotated[int | None, typer.Option(help="8000 by default.")]


@contextmanager
def _compiling_meanwhile(wanted: bool) -> Iterator[None]:
    from tailcast_workers.runtime.warm_up import compile_in_background

    compiler = compile_in_background() if wanted else None
    try:
        yield
    finally:
        if compiler:
            compiler.kill()


def _serve(once_listening: Callable[[str], None] | None = None) -> None:
    import uvicorn

    from tailcast_app.server.application import create_app
    from tailcast_store.settings import settings
    from tailcast_workers.logs import log
    from tailcast_workers.runtime.background import configured_channels

    open_store()
    # Raised inside the server, a bad address would end it with a traceback.
    configured_channels()
    config = uvicorn.Config(
        create_app(),
        host=settings().host,
        port=settings().port,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=3,
    )
    # Long tables trigger full collections, which need not walk every imported module again.
    gc.freeze()
    listener = config.bind_socket()
    listener.listen()
    host = f"[{config.host}]" if ":" in config.host else config.host
    address = f"http://{host}:{listener.getsockname()[1]}"
    log.info(
        "listening", address=address, store=settings().store_url.set(query={}).render_as_string()
    )
    if once_listening:
        threading.Thread(target=once_listening, args=(address,), daemon=True).start()
    # uvicorn raises the signal again after its shutdown, which would skip ours.
    signal.signal(signal.SIGTERM, lambda *_: None)
    with _compiling_meanwhile(settings().compile_at_start and settings().broker_url is None):
        uvicorn.Server(config).run([listener])


@commands.command()
def serve(
    host: Host = None,
    port: Port = None,
    workers: Annotated[int | None, typer.Option(help="Worker processes, without a broker.")] = None,
) -> None:
    """Run the API, the scheduler and, without a broker, the workers."""
    override_settings(host=host, port=port, workers=workers)
    _serve()


@commands.command()
def worker(
    concurrency: Annotated[int | None, typer.Option(min=1, help="Processes.")] = None,
) -> None:
    """Run a Celery worker."""
    from tailcast.errors import InputError
    from tailcast_store.settings import settings

    if settings().broker_url is None:
        raise InputError("A worker needs TAILCAST_BROKER_URL. Without one, serve runs the jobs.")
    from tailcast_workers.runtime.celery_app import run_worker

    open_store()
    with _compiling_meanwhile(settings().compile_at_start):
        run_worker(concurrency or max(settings().workers, 1))


@commands.command()
def demo(port: Port = None) -> None:
    """Serve with sample data and saved models, and print the first forecast."""
    from tailcast_app.cli.demo import show_demo

    override_settings(port=port)
    # The forecast is the output; logs would scroll it away.
    os.environ.setdefault("TAILCAST_LOG_LEVEL", "warning")
    _serve(show_demo)


@commands.command("compile")
def compile_now() -> None:
    """Compile the numerical kernels, so that no job has to wait for it."""
    from tailcast_workers.runtime.warm_up import compile_kernels, is_compiled

    for name in () if is_compiled() else compile_kernels():
        print(f"Compiling {name}", flush=True)
