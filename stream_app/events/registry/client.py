"""Fetches schemas, and tells a record's fault from the registry's."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import UUID

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from stream_app.errors import RepriseError, SettingsError, UnavailableError
from stream_app.settings.topology import Topology

SchemaId = int | UUID

DEFAULTS = {"timeout": 5, "max.retries": 0}  # the worker retries, and says so on /readyz meanwhile
NUMBERS = re.compile(r"timeout|max\.retries|retries\..*|cache\..*")
SECRETS = re.compile(r"user\.info|password|secret|token")
LOGIN = re.compile(r"auth|ssl\.certificate")
USER_IN_URL = re.compile(r"[^/,\s]*@")
NOT_FOUND = {400, 404, 422}
CONTEXT = re.compile(r":\.[^:]*:")


class UnknownSchemaError(ValueError):
    """The registry answered that it has no such thing, which may also mean that it hides it from this user."""


class ForbiddenError(RepriseError):
    """The registry refuses the login or the request, and says so."""


class Registry:
    def __init__(self, topology: Topology) -> None:
        self._settings = {key: value.get_secret_value() for key, value in topology.registry.items()}
        self._has_login = any(map(LOGIN.search, self._settings)) or "@" in self._settings.get("url", "")
        self.name = f"The Schema Registry at {self._without_secrets(self._settings.get('url', ''))}"
        try:
            numbers = {key: float(value) for key, value in self._settings.items() if NUMBERS.fullmatch(key)}
            self._client = SchemaRegistryClient({**DEFAULTS, **self._settings, **numbers})
        except (ValueError, TypeError, OSError) as error:
            raise SettingsError(f"A registry.* setting is wrong: {self._without_secrets(str(error))}") from None

    def ping(self) -> None:
        self._subjects()

    def schema(self, schema_id: SchemaId, subject: str) -> tuple[Schema, list[tuple[str, Schema]]]:
        """With each schema that it uses, directly or not. An id is unique only in the context of its subject."""
        context = ""
        if isinstance(schema_id, UUID):
            schema = self._ask(partial(self._client.get_schema_by_guid, str(schema_id)))
        else:
            try:
                schema = self._ask(partial(self._client.get_schema, schema_id, subject))
            except UnknownSchemaError:  # producers may name subjects after their records, and not after the topic
                schema = self._ask(partial(self._client.get_schema, schema_id))
            else:
                context = self._context(schema_id, subject) if schema.references else ""
        return self._whole(schema), list(self._references(schema, context, set()))

    def may_hide(self, subject: str) -> bool:
        """Karapace answers "not found" for what a user may not read, and leaves it out of the list of subjects."""
        try:
            return self._has_login and subject not in (CONTEXT.sub("", name) for name in self._subjects())
        except ForbiddenError:  # so this registry says when it refuses
            return False

    def _subjects(self) -> list[str]:
        try:
            subjects = self._ask(self._client.get_subjects, is_probe=True)
        except UnknownSchemaError:
            subjects = None
        if not isinstance(subjects, list):
            raise UnavailableError(f"{self.name} does not answer as a registry does. Check registry.url.", "registry")
        return subjects

    def _context(self, schema_id: int, subject: str) -> str:
        with suppress(UnknownSchemaError, ForbiddenError):
            for version in self._ask(partial(self._client.get_schema_versions, schema_id, subject, deleted=True)):
                if context := CONTEXT.match(version.subject or ""):
                    return context[0]
        return ""

    def _references(self, schema: Schema, context: str, seen: set[Any]) -> Iterator[tuple[Any, Schema]]:
        for reference in schema.references or ():
            if reference.name not in seen:
                seen.add(reference.name)
                own = CONTEXT.match(subject := reference.subject or "")
                place: dict[str, Any] = {"subject_name": subject if own else context + subject}
                try:
                    found = self._ask(
                        partial(self._client.get_version, **place, version=reference.version or -1, deleted=True)
                    ).schema
                except UnknownSchemaError:
                    raise LookupError(f"it refers to the subject {subject}, which this user cannot read") from None
                yield from self._references(self._whole(found), own[0] if own else context, seen)
                yield reference.name, found

    def _whole(self, schema: Schema) -> Schema:
        if not schema.schema_str:
            self._client.clear_caches()
            raise UnavailableError(f"{self.name} answers with something that is no schema.", "registry")
        return schema

    def _ask[Answer](self, question: Callable[[], Answer], is_probe: bool = False) -> Answer:
        try:
            return question()
        except SchemaRegistryError as error:
            status = error.http_status_code
            if status in NOT_FOUND:
                # With no code of a registry's own, either it lacks this path, as for GUIDs, or the address is wrong.
                if error.error_code < 1000 and not is_probe:
                    with suppress(ForbiddenError):
                        self.ping()
                raise UnknownSchemaError("the registry does not have it") from None
            if status in (401, 403):
                raise ForbiddenError(
                    f"{self.name} refused the login or the request (HTTP {status}). Check "
                    "registry.basic.auth.user.info or registry.bearer.auth.*, and that this user may read the subjects."
                ) from None
            raise UnavailableError(f"{self.name} answers with HTTP {status}.", "registry") from None
        except Exception as error:  # of the network, of a token's issuer, or an answer that is no registry's
            cause = self._without_secrets(f"{type(error).__name__}: {error}")
            raise UnavailableError(f"{self.name} does not answer ({cause[:200]}).", "registry") from None

    def _without_secrets(self, text: str) -> str:
        for key, value in self._settings.items():
            if value and SECRETS.search(key):
                text = text.replace(value, "***")
        return USER_IN_URL.sub("", text)
