"""How a Responses reply is resumed."""

from wholestream._apis.responses import helper
from wholestream._apis.responses.calls import is_for_the_app
from wholestream._apis.responses.events import FINAL_STEPS, KINDS, is_event, stem_and_step
from wholestream._apis.resume_rules import Part, PartKind, ResumeRules, whole_part
from wholestream._model.json import Json, obj, objects, string
from wholestream._model.request import Request

_RUN_BY_THE_APP = ("function", "custom", "namespace", "computer", "local_shell", "apply_patch")  # how such types start


class ResponsesResumeRules(ResumeRules):
    """Once an id is delivered, it names the response that was cut. So a reply is never replayed, only rejoined."""

    can_replay = False
    can_rejoin = True

    def parts(self, event: Json) -> list[Part]:
        stem, step = stem_and_step(event)
        if not stem:
            return [whole_part("finish", 0, event, "type")] if step in FINAL_STEPS else []
        if step == "delta" and KINDS.get(stem) in ("text", "reasoning", "refusal") and string(event.get("delta")):
            kind: PartKind = "answer" if stem == "output_text" else "text"
            return [Part(kind, 0, stem, event["delta"], event, "delta")]
        if stem == "output_item" and is_for_the_app(obj(event.get("item"))):
            return [whole_part("call", 0, event, "type")]
        if step in ("added", "in_progress"):
            return []
        return [whole_part("other", 0, event, "type")]

    def runs_tools(self, request: Request) -> bool:
        """An item of the input may bring tools of its own, or approve a call. A stored prompt may have any."""
        if request.get("prompt"):
            return True
        tools = objects(request.get("tools"))
        for item in objects(request.get("input")):
            if item.get("type") == "mcp_approval_response":
                return True
            tools += objects(item.get("tools"))
        return any(not _is_run_by_the_app(tool) for tool in tools)

    def shows_tool(self, event: Json) -> bool:
        stem, _ = stem_and_step(event)
        if stem != "output_item":
            return stem.endswith("_call")  # such as `response.web_search_call.searching`
        item = obj(event.get("item"))
        return string(item.get("type")).endswith(("_call", "_output", "program")) and not is_for_the_app(item)

    def signs_of_life(self, first: Json, opening: Json | None) -> list[Json]:
        """A reader needs `response.created` first. Ours has an empty id, since another attempt may give the reply.

        The SDK's helper raises if the id changes. So it gets this attempt's, and keeps that.
        """
        if opening:
            return [opening | {"type": "response.in_progress"}] if "response" in opening else []
        response = obj(first.get("response"))
        if first.get("type") != "response.created" or response.get("output"):
            return []
        return [first] if helper.is_reading() else [first | {"response": response | {"id": ""}}]

    def after_early_opening(self, event: Json, opening: Json) -> Json | None:
        kept_id = obj(opening.get("response")).get("id")
        response = obj(event.get("response"))
        if not (kept_id and response):
            return event
        if event.get("type") == "response.created":
            return None
        return event if response.get("id") == kept_id else event | {"response": response | {"id": kept_id}}

    def rejoin_point(self, event: Json) -> tuple[str | None, int | None]:
        response_id = string(obj(event.get("response")).get("id")) or None
        number = event.get("sequence_number")
        if type(number) is int and is_event(event):  # a `keepalive` does not count
            return response_id, number
        return response_id, None


def _is_run_by_the_app(tool: Json) -> bool:
    if tool.get("type") == "shell":
        return obj(tool.get("environment")).get("type") in (None, "local")
    return tool.get("execution") == "client" or string(tool.get("type")).startswith(_RUN_BY_THE_APP)
