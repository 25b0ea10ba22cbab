"""How a worker reads, recovers and reports its health."""

from typing import Literal

from pydantic import Field

from stream_app.settings.section import Duration, Section


class WorkerSettings(Section):
    partitions: int | None = Field(None, ge=1)
    """Partitions of the input and output topics that Reprise creates. By default, one for each shard."""
    history: Literal["predict", "learn", "skip"] = "predict"
    """What a new application does with records already in its inputs: `predict`, `learn` (no outputs) or `skip`."""
    merge_wait: Duration = 10_000
    """How long an input partition that has backlog but delivers nothing may hold the others back."""
    buffer_bytes: int = Field(128 << 20, ge=1 << 16)
    """Roughly the most that a shard holds of records that wait for their turn in the merge."""
    skip_gaps: bool = False
    """Go on when unread records have aged out of an input topic, instead of stopping."""
    skip_unusable_schemas: bool = False
    """Make dead letters of records whose schema is hidden or cannot be compiled, instead of waiting."""
    snapshot_after: Duration = 2_000
    """Write a snapshot once replaying the journal would take this long."""
    state_dir: str | None = None
    """The folder for short-term memory on disk, by default `reprise/state` in the user's cache folder."""
    stuck_after: Duration = 120_000
    """`/healthz` fails when a shard has spent this long on one step."""
