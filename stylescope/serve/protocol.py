"""What a request may hold, and errors in OpenAI's shape. Whatever is not supported is refused."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse

from stylescope.errors import StylescopeError
from stylescope.sliders.slider import MAX_STRENGTH

MAX_BODY, MAX_TOKENS = 1_000_000, 8192
# Options that many apps always send, and the values at which they ask for nothing.
_HARMLESS: dict[str, list] = {
    "n": [1],
    "frequency_penalty": [0],
    "presence_penalty": [0],
    "logprobs": [False],
    "store": [False],
    "tool_choice": ["none", "auto"],
    "modalities": [["text"]],
    "response_format": [{"type": "text"}],
}

Strengths = dict[str, Annotated[float, Field(ge=-MAX_STRENGTH, le=MAX_STRENGTH)]]
_Tokens = Annotated[int, Field(ge=1, le=MAX_TOKENS)]
_Stop = Annotated[str, Field(min_length=1, max_length=200)]


class Refusal(Exception):
    def __init__(self, status: int, message: str, code: str | None = None, param: str | None = None) -> None:
        self.status, self.message, self.code, self.param = status, message, code, param

    @classmethod
    def of(cls, error: Exception) -> Refusal:
        match error:
            case Refusal():
                return error
            case ValidationError():
                first = max(error.errors(), key=lambda one: len(one["loc"]))
                param = ".".join(str(part) for part in first["loc"] if "[" not in str(part))
                cause = "this server does not support it" if first["type"] == "extra_forbidden" else first["msg"]
                return cls(400, f"{param or 'the body'}: {cause}", param=param or None)
            case HTTPException():
                return cls(error.status_code, error.detail)
            case StylescopeError():
                return cls(400, str(error))
        return cls(500, "the server failed; its terminal says why")

    @property
    def body(self) -> dict[str, Any]:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        return {"error": {"message": self.message, "type": kind, "param": self.param, "code": self.code}}

    @property
    def response(self) -> JSONResponse:
        return JSONResponse(self.body, self.status)


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    @model_validator(mode="before")
    @classmethod
    def _without_idle_options(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if value not in [None, [], {}, *_HARMLESS.get(key, [])]}

    @classmethod
    async def read[T: Body](cls: type[T], request: Request) -> T:
        return cls.model_validate_json(await request.body())


class _Part(Body):
    type: Literal["text"]
    text: str


class _Message(Body):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[_Part]


class Conversation(Body):
    messages: list[_Message]
    sliders: Strengths = {}

    @property
    def chat(self) -> list[dict[str, str]]:
        return [
            {
                "role": turn.role.replace("developer", "system"),
                "content": turn.content if isinstance(turn.content, str) else "\n".join(p.text for p in turn.content),
            }
            for turn in self.messages
        ]


class _StreamOptions(Body):
    include_usage: bool = False


class Completion(Conversation):
    model: str | None = None
    stream: bool = False
    stream_options: _StreamOptions = _StreamOptions()
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    seed: int | None = None
    stop: _Stop | Annotated[list[_Stop], Field(max_length=16)] = []
    max_tokens: _Tokens | None = None
    max_completion_tokens: _Tokens | None = None
    user: str | None = None  # it only tells a provider who is asking
