"""A refusal from the server, as one line."""

import json
import re
from http import HTTPStatus

from kubectl_lastapplied.core.model.errors import Failure, Reason
from kubectl_lastapplied.core.model.values import Object, as_list, as_map, dig

# A patch that does not decode is answered with the whole patched object, Secret values included.
_QUOTED_OBJECT = re.compile(r'^.*?patch: Invalid value: "(?:[^"\\]|\\.)*+": ', re.DOTALL)
_UNGRANTED = re.compile(r"cannot (patch|update) resource")


class ApiError(Failure):
    def __init__(self, status: int, body: bytes) -> None:
        try:
            self.answer: Object = as_map(json.loads(body))
        except ValueError:
            self.answer = {}
        self.status = status
        self.causes: list[Object] = as_list(dig(self.answer, "details", "causes"))
        phrase = next((each.phrase for each in HTTPStatus if each == status), "Error")
        message = str(self.answer.get("message") or f"the server answered {status} {phrase}")
        if status == HTTPStatus.UNAUTHORIZED:
            message = "the server does not accept these credentials (Unauthorized); log in again"
        code = self.answer.get("reason") or phrase.replace(" ", "")
        super().__init__(Reason(str(code)), _QUOTED_OBJECT.sub("", message))

    @property
    def is_invalid_object(self) -> bool:
        """The request was understood, and the object it would make breaks a rule."""
        names_fields = any(cause.get("field") != "patch" for cause in self.causes)
        return self.status == HTTPStatus.UNPROCESSABLE_ENTITY and names_fields

    @property
    def is_ungranted(self) -> bool:
        """The user lacks the verb, as opposed to an admission rule objecting to the content."""
        return self.status == HTTPStatus.FORBIDDEN and bool(_UNGRANTED.search(self.message))

    @property
    def missing_namespace(self) -> str | None:
        details = as_map(self.answer.get("details"))
        is_namespace = self.status == HTTPStatus.NOT_FOUND and details.get("kind") == "namespaces"
        return details.get("name") if is_namespace else None
