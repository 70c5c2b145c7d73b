"""What another host needs to be asked in an API: the path that the API's own SDK would use, and the key's header."""

import re
from urllib.parse import quote

_ON_BEDROCK = re.compile(r"/model/(.+)/(converse|invoke)(-stream|-with-response-stream)?\Z")
# Where a path names its model: on Bedrock, Google, Azure, Databricks and Cloudflare.
_MODEL_IN_PATH = re.compile(
    r"(?<=/model/).+(?=/(?:converse|invoke)[\w-]*\Z)|(?<=/models/)[^/:]+(?=:)|(?<=/deployments/)[^/]+"
    r"|(?<=/serving-endpoints/)[^/]+(?=/invocations)|(?<=/)@.+"
)
_GOOGLE_VERSION = re.compile(r"/(v1|v1alpha|v1beta)/(?!projects/|publishers/)")
_FIXED_PATHS = {
    "chat": "/chat/completions",
    "completions": "/completions",
    "responses": "/responses",
    "messages": "/v1/messages",
    "cohere": "/v2/chat",
}
_KEY_HEADERS = {"messages": "x-api-key", "gemini": "x-goog-api-key", "interactions": "x-goog-api-key"}


def path_after_base_url(api: str, own_path: str) -> str:
    """What the API's SDK puts after its `base_url`, for the request that it has sent to `own_path`."""
    if on_bedrock := _ON_BEDROCK.search(own_path):
        return on_bedrock[0]
    if own_path.endswith("/fim/completions"):
        return "/fim/completions"
    if api in _FIXED_PATHS:
        return _FIXED_PATHS[api]
    last = own_path.rstrip("/").rpartition("/")[2]
    if api == "ollama":
        return f"/api/{last}"
    found = _GOOGLE_VERSION.search(own_path)
    version = found[1] if found else "v1beta"
    return f"/{version}/models/{last}" if api == "gemini" else f"/{version}/{last}"


def names_model(path: str) -> bool:
    return bool(_MODEL_IN_PATH.search(path))


def with_model(path: str, model: str) -> str:
    """The path for another model. One that names no model stays as it is."""
    name = quote(model, safe="" if _ON_BEDROCK.search(path) else "@/").removeprefix("models/")
    return _MODEL_IN_PATH.sub(lambda _: name, path, count=1)


def key_header(api: str, path: str, key: str) -> tuple[str, str]:
    if api in _KEY_HEADERS and not _ON_BEDROCK.search(path):
        return _KEY_HEADERS[api], key
    return "authorization", f"Bearer {key}"
