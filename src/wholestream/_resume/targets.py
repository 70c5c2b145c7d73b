"""Work out where else one request may go, and what is sent there."""

from collections.abc import Sequence
from urllib.parse import SplitResult, urlsplit

from wholestream._apis.endpoints import names_model, path_after_base_url, with_model
from wholestream._model.log import warn_once
from wholestream._model.targets import Fallback, Target
from wholestream._resume.request import Resendable
from wholestream._resume.stored import refers_to_its_host

_KEYS_IN_THE_BODY = ("api_key", "extra_headers")  # LiteLLM's proxy takes them there
_DEFAULT_PORTS = {"http": 80, "https": 443}


def targets_for(request: Resendable, fallbacks: Sequence[Fallback]) -> list[Target]:
    if request.is_redirected:  # a fallback's key is for the host that the app has named
        fallbacks = [fallback for fallback in fallbacks if fallback.base_url or not fallback.api_key]
    targets = [_target(request, fallback) for fallback in fallbacks if _can_be_signed(request, fallback)]
    if refers_to_its_host(request.path, request.model, request.body):
        return [target for target in targets if not target.is_other_host]
    return targets


def warn_of_unusable(request: Resendable, fallbacks: Sequence[Fallback]) -> None:
    """Under `wrap_all`, only a request shows that it is signed. The app should hear of that before an outage."""
    if not all(_can_be_signed(request, fallback) for fallback in fallbacks):
        warn_once(
            f"a fallback cannot be used for {request.host}, since its requests are signed: "
            "boto3 can fall back only to another model, and other signed requests not at all"
        )


def _can_be_signed(request: Resendable, fallback: Fallback) -> bool:
    if request.signature == "boto3":
        return not (fallback.base_url or fallback.api_key)
    return request.signature is None


def _target(request: Resendable, fallback: Fallback) -> Target:
    own = urlsplit(request.url)
    place = _place_of(request, own, fallback.base_url) if fallback.base_url else own
    if fallback.model:
        place = place._replace(path=with_model(place.path, fallback.model))
    if fallback.api_key:  # Google also takes a key in the query
        place = place._replace(query="&".join(part for part in place.query.split("&") if not part.startswith("key=")))

    model = fallback.model or request.model
    is_other_host = _origin(place) != _origin(own)
    fields = {}
    left_out = list(_KEYS_IN_THE_BODY) if is_other_host else []
    if names_model(own.path) and not names_model(place.path):  # as from Vertex AI to Anthropic's own host
        fields["model"] = model
        left_out.append("anthropic_version")
    elif fallback.model and ("model" in request.body or not names_model(place.path)):
        fields["model"] = model
    body = request.body.changed(fields, left_out)
    return Target(place.geturl(), model, body, fallback.api_key, is_other_host=is_other_host)


def _place_of(request: Resendable, own: SplitResult, base_url: str) -> SplitResult:
    base = urlsplit(base_url)
    path = base.path.rstrip("/") + path_after_base_url(request.api.name, own.path)
    queries = [base.query]
    if _origin(base) == _origin(own) and not base.query:
        queries = [own.query]
    elif "alt=sse" in own.query.split("&"):  # without it, Gemini does not send events
        queries.append("alt=sse")
    return base._replace(path=path, query="&".join(filter(None, queries)), fragment="")


def _origin(place: SplitResult) -> tuple[str, str | None, int | None]:
    return place.scheme, place.hostname, place.port or _DEFAULT_PORTS.get(place.scheme)
