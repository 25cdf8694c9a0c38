"""A scripted model behind the Anthropic, OpenAI Responses and Gemini APIs, on a loopback port."""

import json
import threading
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]

# What every response reports. INPUT does not include CACHED.
INPUT, CACHED, OUTPUT = 100, 1000, 10


@dataclass
class Reply:
    text: str = ""
    thinking: str = ""
    tool: str = ""
    # A string is the input of one of Codex's free-form tools.
    input: Json | str = field(default_factory=dict)
    namespace: str = ""


def fresh(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"


def anthropic(reply: Reply, request: Json) -> Iterator[Json]:
    usage = {"input_tokens": INPUT, "cache_read_input_tokens": CACHED, "output_tokens": OUTPUT}
    message = {"id": fresh("msg"), "type": "message", "role": "assistant", "model": request["model"]}
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    blocks: list[tuple[Json, Json]] = []
    if reply.thinking:
        blocks.append(({"type": "thinking", "thinking": ""}, {"type": "thinking_delta", "thinking": reply.thinking}))
    if reply.text:
        blocks.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}))
    if reply.tool:
        call = {"type": "tool_use", "id": fresh("toolu"), "name": reply.tool, "input": {}}
        blocks.append((call, {"type": "input_json_delta", "partial_json": json.dumps(reply.input)}))
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if reply.tool else "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def responses(reply: Reply, _request: Json) -> Iterator[Json]:
    response = fresh("resp")
    yield {"type": "response.created", "response": {"id": response}}
    items: list[Json] = []
    if reply.thinking:
        summary = [{"type": "summary_text", "text": reply.thinking}]
        items.append({"type": "reasoning", "id": fresh("rs"), "summary": summary})
    if reply.text:
        content = [{"type": "output_text", "text": reply.text}]
        items.append({"type": "message", "id": fresh("msg"), "role": "assistant", "content": content})
    if reply.tool:
        call = {"call_id": fresh("call"), "name": reply.tool, "namespace": reply.namespace or None}
        if isinstance(reply.input, str):
            items.append(call | {"type": "custom_tool_call", "input": reply.input})
        else:
            items.append(call | {"type": "function_call", "arguments": json.dumps(reply.input)})
    for item in items:
        yield {"type": "response.output_item.done", "item": item}
    usage = {
        "input_tokens": INPUT + CACHED,
        "input_tokens_details": {"cached_tokens": CACHED},
        "output_tokens": OUTPUT,
        "total_tokens": INPUT + CACHED + OUTPUT,
    }
    yield {"type": "response.completed", "response": {"id": response, "usage": usage}}


def gemini(reply: Reply, _request: Json) -> Iterator[Json]:
    parts: list[Json] = []
    if reply.thinking:
        parts.append({"text": reply.thinking, "thought": True})
    if reply.text:
        parts.append({"text": reply.text})
    if reply.tool:
        parts.append({"functionCall": {"name": reply.tool, "args": reply.input}})
    usage = {
        "promptTokenCount": INPUT + CACHED,
        "cachedContentTokenCount": CACHED,
        "candidatesTokenCount": OUTPUT,
        "totalTokenCount": INPUT + CACHED + OUTPUT,
    }
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    yield {"candidates": [candidate], "usageMetadata": usage}


class Model(ThreadingHTTPServer):
    """Serves `replies` in order, and keeps in `requests` what the model would have seen."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.replies: list[Reply] = []
        self.requests: list[Json] = []
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, request: Json) -> Reply:
        # A request without tools is a side call, such as for a title.
        # Codex's default model is given its tools among the input.
        if not request.get("tools") and '"additional_tools"' not in json.dumps(request.get("input")):
            return Reply("A title")
        self.requests.append(request)
        return self.replies.pop(0) if self.replies else Reply("OK.")


class Handler(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if ":generateContent" in self.path:
            # Gemini CLI asks a small model which model should answer.
            verdict = {
                "complexity_reasoning": "Simple.",
                "complexity_score": 90,
                "reasoning": "",
                "model_choice": "pro",
            }
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(next(gemini(Reply(json.dumps(verdict)), request))).encode())
            return
        apis = {"/messages": anthropic, "/responses": responses, ":streamGenerateContent": gemini}
        api = next((api for ending, api in apis.items() if self.path.partition("?")[0].endswith(ending)), None)
        if api is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in api(self.server.answer(request), request):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, format: str, *args: object) -> None:
        """The requests are the record."""
