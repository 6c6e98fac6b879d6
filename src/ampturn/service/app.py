"""The service's routes."""

import logging
import shutil
import tempfile
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from importlib.resources import files
from pathlib import Path, PureWindowsPath
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, FastAPI, Form, HTTPException, Query, UploadFile, WebSocket
from fastapi.concurrency import run_in_threadpool
from fastapi.requests import HTTPConnection
from fastapi.responses import HTMLResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from fastapi.websockets import WebSocketDisconnect
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from ampturn import __version__
from ampturn.errors import AmpturnError, InputError
from ampturn.records.record_map import RecordMap
from ampturn.report.history import alert_lines, headline, history_document
from ampturn.report.page import as_html
from ampturn.report.records_words import history_facts
from ampturn.service import what_if
from ampturn.service.guard import Guard
from ampturn.service.simulation import simulate_feed
from ampturn.service.unit import UnitInService
from ampturn.studies.corrections import Corrections
from ampturn.studies.history_words import change_json

SCAN_INTERVAL_S = 1.0

_STATIC = Path(__file__).with_name("static")
_BLOCK = TypeAdapter(dict[str, list[list[float]]])
_MAPPING_FIELDS = ("channels", "ct_ratio", "delta_cts", "neutral", "voltages")
_FIELDS = {"reclassify": ("kind",), "remap": (*_MAPPING_FIELDS, "tap"), "merge": ("other",)}
"""What each correction takes, beside a reason."""
_routes = APIRouter()


class StreamHeader(BaseModel):
    """The first message of a stream."""

    model_config = ConfigDict(extra="forbid")
    sides: list[str]
    rate_hz: float
    alarm_mpa: float | None = None
    tap: int | tuple[int, ...] | None = None


class Correction(BaseModel):
    """The body of a correction. Its mapping is written as in an upload."""

    model_config = ConfigDict(extra="forbid")
    reason: str = ""
    kind: str = ""
    other: int | None = None
    channels: str = ""
    ct_ratio: str = ""
    delta_cts: str = ""
    neutral: str = ""
    voltages: str = ""
    tap: int | tuple[int, ...] | None = None


def create_app(units: Sequence[UnitInService], token: str | None = None) -> FastAPI:
    """While it runs, each unit's folder is watched, and each simulated unit is fed."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        stop = threading.Event()
        for unit in units:
            for job in (_watch, simulate_feed) if unit.simulated else (_watch,):
                threading.Thread(target=job, args=(unit, stop), daemon=True).start()
        yield
        stop.set()

    # The interactive documentation loads its scripts from the internet, so it is left out.
    app = FastAPI(
        title="ampturn", version=__version__, lifespan=lifespan, docs_url=None, redoc_url=None
    )
    app.state.units = {unit.name: unit for unit in units}
    app.add_middleware(Guard, token=token)
    app.add_exception_handler(
        AmpturnError, lambda _, error: JSONResponse({"detail": str(error)}, 422)
    )
    app.include_router(_routes)
    app.mount("/", StaticFiles(directory=_STATIC, html=True))
    return app


def _watch(unit: UnitInService, stop: threading.Event) -> None:
    while not stop.wait(SCAN_INTERVAL_S):
        try:
            unit.scan()
        except Exception:  # One failure must not end the watch.
            logging.getLogger(__name__).exception("Scanning %s failed", unit.inbox)


def _unit(name: str, request: HTTPConnection) -> UnitInService:
    if name not in request.app.state.units:
        raise HTTPException(404, f"No unit is named {name!r}.")
    return request.app.state.units[name]


Served = Annotated[UnitInService, Depends(_unit)]


@_routes.get("/page.css", include_in_schema=False)
def _report_style() -> Response:
    return Response(
        (files("ampturn.report") / "templates" / "page.css").read_bytes(), media_type="text/css"
    )


@_routes.get("/api/units")
def units(request: HTTPConnection) -> Response:
    return JSONResponse([unit.describe() for unit in request.app.state.units.values()])


@_routes.get("/api/units/{name}/live")
def live(unit: Served) -> Response:
    return JSONResponse(unit.live())


@_routes.get("/api/units/{name}/history")
def history(unit: Served) -> Response:
    result = unit.history().to_json()
    words = {"headline": headline(result), "alert_lines": alert_lines(result)}
    words |= {"facts": history_facts(result), "notes": [*unit.notes(), *result["notes"]]}
    return JSONResponse(result | words)


@_routes.get("/api/units/{name}/report")
def report(unit: Served) -> Response:
    document = history_document(unit.history())
    document.subtitle += ": SIMULATED DATA" * unit.simulated
    return HTMLResponse(as_html(document))


@_routes.post("/api/units/{name}/records")
def upload(
    unit: Served,
    files: list[UploadFile],
    channels: Annotated[str, Form(description="As in 'HV=1,2,3; LV=4,5,6'")] = "",
    ct_ratio: Annotated[str, Form(description="As in 'HV=1200/5; LV=2000/1'")] = "",
    delta_cts: Annotated[str, Form(description="As in 'LV' or 'LV=AC'")] = "",
    neutral: Annotated[str, Form(description="As in 'LV=7'")] = "",
    voltages: Annotated[str, Form(description="As in 'HV=8,9,10'")] = "",
    recorder: Annotated[str, Form(description="A name, for files that give none")] = "",
    tap: Annotated[int | None, Form()] = None,
) -> Response:
    mapping = _record_map(channels, ct_ratio, delta_cts, neutral, voltages)
    with tempfile.TemporaryDirectory() as folder:
        paths = [_saved(file, Path(folder)) for file in files]
        batch = unit.replay(paths, mapping, tap=tap, recorder=recorder)
    prefix = str(Path(folder) / "_")[:-1]
    failures = [{key: text.replace(prefix, "") for key, text in f.items()} for f in batch.failures]
    return JSONResponse(
        {"records": batch.records, "failures": failures}, 200 if batch.records else 422
    )


def _record_map(*fields: str) -> RecordMap:
    """Each field lists the texts of one option, between semicolons."""
    options = ([part.strip() for part in text.split(";") if part.strip()] for text in fields)
    return RecordMap.parse(*options)


@_routes.get("/api/units/{name}/changes")
def changes(unit: Served) -> Response:
    with unit.opened() as (_, ledger):
        return JSONResponse({"changes": list(map(change_json, ledger.changes()))})


@_routes.post("/api/units/{name}/events/{number}/{action}")
def correct(
    unit: Served,
    number: int,
    action: Literal["remove", "restore", "reclassify", "remap", "merge", "split", "undo"],
    asked: Correction | None = None,
) -> Response:
    asked = asked or Correction()
    if unused := sorted(asked.model_fields_set - {"reason", *_FIELDS.get(action, ())}):
        raise InputError(f"{action} takes no {', '.join(unused)}.")
    with unit.opened() as (replayer, ledger):
        corrections = Corrections(ledger, replayer)
        match action:
            case "reclassify":
                change = corrections.reclassify(number, asked.kind, asked.reason)
            case "remap":
                mapping = _record_map(*(getattr(asked, name) for name in _MAPPING_FIELDS))
                change = corrections.remap(number, mapping, tap=asked.tap, reason=asked.reason)
            case "merge":
                if asked.other is None:
                    raise InputError("merge needs `other`, the number of the other event.")
                change = corrections.merge(number, asked.other, asked.reason)
            case _:
                change = getattr(corrections, action)(number, asked.reason)
    return JSONResponse(change_json(change))


def _saved(file: UploadFile, folder: Path) -> Path:
    path = folder / PureWindowsPath(file.filename or "").name
    try:
        with path.open("xb") as copy:
            shutil.copyfileobj(file.file, copy)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot take {file.filename!r}. Give each file a plain name of its own."
        ) from error
    return path


@_routes.get("/api/units/{name}/fault")
def fault(
    unit: Served,
    side: str,
    type: str = "three-phase",
    added_pct: Annotated[
        float, Query(description="Reactance up to the fault, on the unit's base")
    ] = 0,
    angle_deg: float | None = None,
) -> Response:
    with unit.solving:
        return JSONResponse(what_if.fault(unit.twin, side, type, added_pct, angle_deg))


@_routes.get("/api/units/{name}/inrush")
def inrush(
    unit: Served, side: str, angle_deg: float | None = None, residual_flux_pu: float = 0.8
) -> Response:
    with unit.energising(side) as twin:
        return JSONResponse(what_if.inrush(twin, side, angle_deg, residual_flux_pu))


@_routes.websocket("/api/units/{name}/stream")
async def stream(socket: WebSocket, unit: Served) -> None:
    """A `StreamHeader`, then blocks. Each message gets one answer."""
    await socket.accept()
    with suppress(WebSocketDisconnect):
        try:
            header = StreamHeader.model_validate_json(await _message(socket))
            with ExitStack() as stack:
                feed = unit.streaming(**header.model_dump())
                samples = await run_in_threadpool(stack.enter_context, feed)
                await socket.send_json({"samples": samples, "alarms": []})
                while True:
                    data = await _message(socket)
                    block = data if isinstance(data, bytes) else _BLOCK.validate_json(data)
                    await socket.send_json(await run_in_threadpool(unit.push, block))
        except (AmpturnError, ValidationError) as error:
            await socket.send_json({"detail": _reason(error)})
            await socket.close(1008)


async def _message(socket: WebSocket) -> str | bytes:
    message = await socket.receive()
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    return message.get("text") or message.get("bytes") or b""


def _reason(error: AmpturnError | ValidationError) -> str:
    if isinstance(error, AmpturnError):
        return str(error)
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc'])) or 'The message'}: {first['msg']}."
