"""How a Responses reply is resumed."""

from wholestream._apis.responses.calls import is_for_the_app
from wholestream._apis.responses.events import FINAL_STEPS, KINDS, is_event, stem_and_step
from wholestream._apis.resume_rules import Part, ResumeRules, whole_part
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
            return [Part("answer" if stem == "output_text" else "text", 0, stem, event["delta"], event, "delta")]
        if stem == "output_item" and is_for_the_app(obj(event.get("item"))):
            return [whole_part("call", 0, event, "type")]
        return [] if step in ("added", "in_progress") else [whole_part("other", 0, event, "type")]

    def runs_tools(self, request: Request) -> bool:
        """An item of the input may bring tools of its own, or approve a call. A stored prompt may have any."""
        items = objects(request.get("input"))
        tools = [tool for holder in (request, *items) for tool in objects(holder.get("tools"))]
        approves = any(item.get("type") == "mcp_approval_response" for item in items)
        return approves or bool(request.get("prompt")) or not all(map(_is_run_by_the_app, tools))

    def shows_tool(self, event: Json) -> bool:
        stem, _ = stem_and_step(event)
        if stem != "output_item":
            return stem.endswith("_call")  # such as `response.web_search_call.searching`
        item = obj(event.get("item"))
        return string(item.get("type")).endswith(("_call", "_output", "program")) and not is_for_the_app(item)

    def rejoin_point(self, event: Json) -> tuple[str | None, int | None]:
        number = event.get("sequence_number") if is_event(event) else None  # a `keepalive` does not count
        return string(obj(event.get("response")).get("id")) or None, number if type(number) is int else None


def _is_run_by_the_app(tool: Json) -> bool:
    if tool.get("type") == "shell":
        return obj(tool.get("environment")).get("type") in (None, "local")
    return tool.get("execution") == "client" or string(tool.get("type")).startswith(_RUN_BY_THE_APP)
