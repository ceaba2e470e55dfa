"""The review page's server, which answers only this computer and only the page that it opened.

Every address begins with a secret. That keeps out other users of the computer and other web pages, and unlike a
cookie it is not sent to whatever else listens on 127.0.0.1.
"""

import logging
import secrets
import socket
import threading
import webbrowser
from pathlib import Path

from flask import Flask, Response, abort, request
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from naghma.errors import InputError, NaghmaError
from naghma.review.routes import routes
from naghma.review.session import Session

logger = logging.getLogger(__name__)

HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _QuietHandler(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Say nothing: a line for each request would bury the page's address."""


def serve(out: Path, *, archive: Path | None, port: int, open_browser: bool, who: str) -> None:
    """Serve the review of the run in `out` until interrupted. Port 0 is any free one; an empty `who` is the user.

    `archive` is where the recordings are, if they have moved since the run.
    """
    session = Session(out, archive=archive, who=who)
    server, address = listen(session, port=port)
    logger.info("Review at %s", address)
    logger.info("Decisions are added to %s. Press Ctrl-C to stop.", session.snapshot().run.workspace.corrections)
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
    app.config.update(TRUSTED_HOSTS=[HOST, "localhost"], MAX_CONTENT_LENGTH=1 << 20)
    app.register_blueprint(routes(session), url_prefix=f"/{secret}")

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
        unexpected = "an unexpected error; the terminal has the details"
        return _refusal(unexpected if error.code == 500 else str(error.description), error.code or 500)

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
