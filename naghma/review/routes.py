"""The requests that the page makes. A recording is named as in the run's tables, and never by a path on disk."""

import io
from typing import Any

from flask import Blueprint, Response, request, send_file
from pydantic import BaseModel, Field

from naghma.review import media
from naghma.review.answers import Answer
from naghma.review.item import ItemQuery, item
from naghma.review.lists import ListQuery, list_page, map_dots
from naghma.review.session import Session
from naghma.review.state import State


class _Excerpt(BaseModel):
    file: str
    start_s: float = Field(0, ge=0, le=1e7)


class _TakeBack(BaseModel):
    decision: str


def routes(session: Session) -> Blueprint:
    page = Blueprint("review", __name__, static_folder="static")

    def state() -> State:
        return session.snapshot().state(request.args.get("task", ""))

    @page.get("/")
    def index() -> Response:
        return page.send_static_file("index.html")

    @page.get("/state")
    def overview() -> dict[str, Any]:
        return session.overview(request.args.get("task", ""), request.args.get("view", ""))

    @page.get("/rows")
    def rows() -> dict[str, Any]:
        return list_page(state(), ListQuery.model_validate(request.args.to_dict()))

    @page.get("/map")
    def dots() -> dict[str, Any]:
        return {"dots": map_dots(state())}

    @page.get("/item")
    def passage() -> dict[str, Any]:
        return item(session.snapshot().states, state().task.name, ItemQuery.model_validate(request.args.to_dict()))

    @page.get("/<any(sound, picture):kind>")
    def excerpt(kind: str) -> Response:
        asked = _Excerpt.model_validate(request.args.to_dict())
        make, mimetype = (media.sound, "audio/wav") if kind == "sound" else (media.picture, "image/png")
        path = session.snapshot().run.path(asked.file)
        return send_file(io.BytesIO(make(path, asked.start_s)), mimetype, max_age=0)

    @page.post("/decide")
    def decide() -> dict[str, Any]:
        return session.decide(Answer.model_validate_json(request.get_data()))

    @page.post("/take-back")
    def take_back() -> dict[str, Any]:
        return session.take_back(_TakeBack.model_validate_json(request.get_data()).decision)

    @page.post("/write")
    def write() -> dict[str, Any]:
        session.write_results()
        return {}

    return page
