"""A refusal from the server, as one line."""

from collections.abc import Callable
from http import HTTPStatus

from kubectl_lastapplied.core.model.errors import Failure, Reason
from kubectl_lastapplied.core.model.server_messages import (
    DENIAL,
    MAY_NOT_UPDATE,
    QUOTED_OBJECT,
    VERSION_CLASH,
)
from kubectl_lastapplied.core.model.values import Object, as_list, dig


class ApiError(Failure):
    """`answer` is the server's Status, or empty if a gateway refused in words of its own."""

    def __init__(self, status: int, answer: Object, *, may_be_written: bool = False) -> None:
        self.status = status
        self.answer = answer
        self.causes: list[Object] = as_list(dig(answer, "details", "causes"))
        self._words = QUOTED_OBJECT.sub("", str(answer.get("message") or ""))
        self.is_denial = bool(DENIAL.search(self._words))
        """Admission objected. It may choose any status, which then lacks its usual meaning."""
        phrase = next((each.phrase for each in HTTPStatus if each == status), "Error")
        if status == HTTPStatus.UNAUTHORIZED and not self.is_denial:
            self._words = ""
            message = "the server does not accept these credentials (Unauthorized); log in again"
        else:
            message = self._words or f"the server answered {status} {phrase}"
        reason = Reason(str(answer.get("reason") or phrase.replace(" ", "")))
        super().__init__(reason, message, may_be_written=may_be_written)

    def scrub(self, scrubbed: Callable[[str], str]) -> None:
        """Takes Secret values out of the server's words. A gap in our own would give one away."""
        self.message = scrubbed(self._words) or self.message
        self.causes = [c | {"message": scrubbed(c.get("message", ""))} for c in self.causes]

    def has_status(self, *statuses: int) -> bool:
        return self.status in statuses and not self.is_denial

    @property
    def is_name_taken(self) -> bool:
        return self.code == "AlreadyExists" and not self.is_denial

    @property
    def is_invalid_object(self) -> bool:
        """The request was understood, and the object it would make breaks a rule."""
        names_fields = any(cause.get("field") != "patch" for cause in self.causes)
        return self.status == HTTPStatus.UNPROCESSABLE_ENTITY and names_fields

    @property
    def is_version_clash(self) -> bool:
        """The object has a field that the API version of one of its managers lacks."""
        return self.status >= 500 and bool(VERSION_CLASH.search(self._words))

    @property
    def is_ungranted(self) -> bool:
        """The user lacks the verb, as opposed to an admission rule objecting to the content."""
        return self.status == HTTPStatus.FORBIDDEN and bool(MAY_NOT_UPDATE.search(self._words))
