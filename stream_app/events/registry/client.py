"""Fetches schemas, and tells a record's fault from the registry's."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar
from uuid import UUID

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from stream_app.errors import RepriseError, SettingsError, UnavailableError
from stream_app.settings.topology import Topology

Answer = TypeVar("Answer")
SchemaId = int | UUID

DEFAULTS = {"timeout": 5, "max.retries": 0}  # the worker retries, and says so on /readyz meanwhile
NUMBERS = re.compile(r"timeout|max\.retries|retries\..*|cache\..*")
SECRETS = re.compile(r"user\.info|password|secret|token")
USER_IN_URL = re.compile(r"[^/,\s]*@")
NOT_FOUND = {40401, 40402, 40403}  # a subject, a version, a schema; any other 404 is a wrong address


class UnknownSchemaError(ValueError):
    """The registry answered that it has no such schema."""


class Registry:
    def __init__(self, topology: Topology, form: str | None = None) -> None:
        """`form` is the format to ask for schemas in. A client's cache holds one format only."""
        self._settings = {key: value.get_secret_value() for key, value in topology.registry.items()}
        self._form = form
        self.name = f"The Schema Registry at {self._without_secrets(self._settings.get('url', ''))}"
        try:
            numbers = {key: float(value) for key, value in self._settings.items() if NUMBERS.fullmatch(key)}
            self._client = SchemaRegistryClient({**DEFAULTS, **self._settings, **numbers})
        except (ValueError, TypeError, OSError) as error:
            raise SettingsError(f"A registry.* setting is wrong: {self._without_secrets(str(error))}") from None

    def ping(self) -> None:
        self._ask(self._client.get_subjects)

    def schema(self, schema_id: SchemaId) -> Schema:
        if isinstance(schema_id, UUID):
            return self._whole(self._ask(lambda: self._client.get_schema_by_guid(str(schema_id), fmt=self._form)))
        return self._whole(self._ask(lambda: self._client.get_schema(schema_id, fmt=self._form)))

    def references(self, schema: Schema, seen: set[Any] | None = None) -> Iterator[tuple[Any, Schema]]:
        """Each schema that it uses, directly or not: once, by name, and after those that it uses in turn."""
        seen = set() if seen is None else seen
        for reference in schema.references or ():
            if reference.name not in seen:
                seen.add(reference.name)
                place: dict[str, Any] = {"subject_name": reference.subject, "version": reference.version}
                found = self._ask(functools.partial(self._client.get_version, **place, deleted=True, fmt=self._form))
                yield from self.references(self._whole(found.schema), seen)
                yield reference.name, found.schema

    def _whole(self, schema: Schema) -> Schema:
        if not schema.schema_str:
            self._client.clear_caches()
            raise UnavailableError(f"{self.name} answers with something that is no schema.", "registry")
        return schema

    def _ask(self, question: Callable[[], Answer]) -> Answer:
        try:
            return question()
        except SchemaRegistryError as error:
            status = error.http_status_code
            if error.error_code in NOT_FOUND:
                raise UnknownSchemaError("the registry does not have it, or one that it refers to") from None
            if status in (401, 403):
                raise RepriseError(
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
