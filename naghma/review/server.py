"""The review page's server, which answers only this computer and only the page that it opened.

Every address begins with a secret. That keeps out other users of the computer and other web pages, and unlike a
cookie it is not sent to whatever else listens on 127.0.0.1.
"""

import io
import logging
import secrets
import socket
import threading
import webbrowser
from pathlib import Path
from typing import Literal

from flask import Blueprint, Flask, Response, abort, jsonify, request, send_file
from pydantic import BaseModel, Field, ValidationError
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from naghma.catalog.classes import MAX_LABEL_LENGTH
from naghma.errors import InputError, NaghmaError
from naghma.review import media
from naghma.review.session import Session
from naghma.steps.workspace import Workspace

logger = logging.getLogger(__name__)

HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _Place(BaseModel):
    queue: Literal["suspect", "next", "sample"]
    position: int | None = None


class _Decision(_Place):
    position: int
    seen: str
    label: str | None = Field(max_length=MAX_LABEL_LENGTH)
    note: str = Field("", max_length=2000)


class _Excerpt(BaseModel):
    start: float = Field(0, ge=0, le=1e7)


class _QuietHandler(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Say nothing: a line for each request would bury the page's address."""


def serve(out: Path, *, port: int, open_browser: bool, who: str) -> None:
    """Serve the review of the run in `out` until interrupted. Port 0 is any free one; an empty `who` is the user."""
    workspace = Workspace.find(out)
    server, address = listen(Session(workspace, who=who), port=port)
    logger.info("Review at %s", address)
    logger.info("Decisions are added to %s. Press Ctrl-C to stop.", workspace.corrections)
    if open_browser:
        # A browser that runs in the terminal would otherwise wait for a server that waits for it.
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    server.serve_forever()


def listen(session: Session, *, port: int) -> tuple[BaseWSGIServer, str]:
    """A server that is ready for `serve_forever`, and its page's address."""
    secret = secrets.token_urlsafe(16)
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"port {port} cannot be used; choose another, or 0 for any free one") from error
    with listener:
        app = create_app(session, secret)
        server = make_server(HOST, port, app, threaded=True, request_handler=_QuietHandler, fd=listener.fileno())
        return server, f"http://{HOST}:{listener.getsockname()[1]}/{secret}/"


def create_app(session: Session, secret: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config.update(TRUSTED_HOSTS=[HOST, "localhost"], MAX_CONTENT_LENGTH=1 << 16)
    app.register_blueprint(_routes(session), url_prefix=f"/{secret}")

    @app.before_request
    def refuse_strangers() -> None:
        if not secrets.compare_digest(request.path.split("/")[1].encode(), secret.encode()):
            abort(403, "open the whole address that `naghma review` printed; it is new at each start")
        if request.method == "POST" and request.origin != request.host_url.rstrip("/"):
            abort(403, "only the review page may record decisions")

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> Response:
        return _refusal(str(error.description), error.code or 500)

    @app.errorhandler(ValidationError)
    def malformed(error: ValidationError) -> Response:
        first = error.errors()[0]
        return _refusal(f"{'.'.join(map(str, first['loc'])) or 'request'}: {first['msg']}", 400)

    @app.errorhandler(NaghmaError)
    @app.errorhandler(OSError)
    def failed(error: Exception) -> Response:
        return _refusal(str(error), 409)

    return app


def _refusal(message: str, status: int) -> Response:
    return Response(message, status, mimetype="text/plain")


def _routes(session: Session) -> Blueprint:
    page = Blueprint("review", __name__, static_folder="static")
    # Decoding stays outside the lock, so a slow file never holds up a decision.
    one_at_a_time = threading.Lock()

    @page.get("/")
    def index() -> Response:
        return page.send_static_file("index.html")

    @page.get("/view")
    def view() -> Response:
        place = _Place.model_validate(request.args.to_dict())
        with one_at_a_time:
            return jsonify(session.view(place.queue, place.position))

    @page.post("/decide")
    def decide() -> Response:
        decision = _Decision.model_validate_json(request.get_data())
        with one_at_a_time:
            return jsonify(session.decide(**decision.model_dump()))

    @page.post("/undo")
    def undo() -> Response:
        place = _Place.model_validate_json(request.get_data())
        with one_at_a_time:
            return jsonify(session.undo(place.queue))

    @page.get("/<any(sound, picture):kind>/<int:row>")
    def excerpt(kind: str, row: int) -> Response:
        make, mimetype = (media.sound, "audio/wav") if kind == "sound" else (media.picture, "image/png")
        data = make(session.path(row), _Excerpt.model_validate(request.args.to_dict()).start)
        return send_file(io.BytesIO(data), mimetype, max_age=0)

    return page
