"""What is behind an Array: a name on the server, or the steps that would make the array, and the jobs that run them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .base_client import BaseClient
from .errors import InvalidArgument
from .expressions.nodes import Node
from .form import Form, keeps_type
from .job import Job
from .stored import Stored
from .wire import Json, route, to_json, without_none

_MOST_STEPS = 255  # A job takes 256 steps, and the last may be needed for a sink.

# The other chains that a job reads, and their results. Holding a result keeps it on the server until the job binds it.
Inputs = dict["Chain", "Chain"]


@dataclass(eq=False, repr=False)
class Chain:
    """A resident chain has `stored` and no steps. A lazy one applies `steps` to `origin`, or starts with a source."""

    client: BaseClient
    form: Form | None  # None while only the server can tell.
    steps: tuple[Json, ...] = ()
    origin: "Chain | None" = None
    stored: Stored | None = None
    is_mask: bool = False  # Its cells are bool here and float32 on the server, whose bool cannot have holes.
    is_numpy_operand: bool = False  # Such an array has no attributes to pass on.
    expression: Node | None = None  # What the last step computes, if more operators can join that step.

    @staticmethod
    def resident(client: BaseClient, stored: Stored, description: Json | None = None) -> "Chain":
        description = description or client._connection.call("GET", route("arrays", stored.name))
        return Chain(client, Form.of(description), stored=stored)

    @staticmethod
    def generated(client: BaseClient, op: str, shape: int | Sequence[int], dtype: DTypeLike, **fields: Any) -> "Chain":
        form = Form(tuple(np.atleast_1d(shape).tolist()), np.dtype(np.dtype(dtype).name))
        return Chain(client, form, (to_json(without_none(op=op, shape=form.shape, dtype=form.dtype, **fields)),))

    def then(self, step: Json, form: Form | None) -> "Chain":
        starts_a_job = self.stored or len(self.steps) >= _MOST_STEPS
        steps, origin = ((step,), self) if starts_a_job else ((*self.steps, step), self.origin)
        return Chain(self.client, form, steps, origin, is_mask=self.is_mask and keeps_type(step))

    def outline(self) -> list[str]:
        """The name of the array that the chain starts from, and the op of each step."""
        first = [self.stored.name] if self.stored else self.origin.outline() if self.origin else []
        return first + [step["op"] for step in self.steps]

    def resident_name(self) -> str:
        if self.stored is None:
            raise InvalidArgument("this array is lazy, so the server does not hold it; call persist() first")
        return self.stored.name

    def resolved_form(self) -> Form:
        """If only the server can tell the form, as of an imported file, this runs the chain and keeps the result."""
        if self.form is None:
            resident = self.persist()
            self.form, self.stored = resident.resolved_form(), resident.stored
            self.steps, self.origin, self.expression = (), None, None
        return self.form

    def _request(self, inputs: Inputs) -> Json:
        """Runs the lazy chains that this one reads, each once, and adds them to `inputs`."""

        def name_of(chain: Chain) -> str:
            if chain not in inputs:
                inputs[chain] = chain if chain.stored else chain.persist(inputs=inputs)
            return inputs[chain].resident_name()

        origin = self if self.stored else self.origin
        steps = [
            step | {"arrays": {name: name_of(chain) for name, chain in step["arrays"].items()}}
            if "arrays" in step
            else step
            for step in self.steps
        ]
        return without_none(input=origin and name_of(origin), steps=steps)

    def run(self, sink: Json, fields: Json) -> Json:
        inputs: Inputs = {}
        request = self._request(inputs)
        return self.client.run(request | fields | {"steps": [*request["steps"], sink]})

    def submit(self, name: str, fields: Json) -> Job:
        inputs: Inputs = {}
        durable = self.client._durability(self.client._reserve(name), fields.get("durable"))
        return self.client.submit(self._request(inputs) | without_none(**fields) | {"output": name, "durable": durable})

    def store(
        self,
        name: str | None = None,
        fields: Json | None = None,
        inputs: Inputs | None = None,
        on_queued: Callable[[], object] | None = None,
    ) -> Stored:
        """Runs a job that makes a new array, even if the chain is resident."""
        fields, inputs = fields or {}, {} if inputs is None else inputs
        stored = self.client._reserve(name)
        durable = self.client._durability(stored, fields.get("durable"))
        request = self._request(inputs) | without_none(ttl=stored.ttl) | without_none(**fields)
        self.client._run(request | {"output": stored.name, "durable": durable}, on_queued)
        return stored

    def persist(self, name: str | None = None, fields: Json | None = None, inputs: Inputs | None = None) -> "Chain":
        resident = Chain.resident(self.client, self.store(name, fields, inputs))
        resident.is_mask = self.is_mask
        return resident

    def store_if_lazy(self) -> Stored:
        return self.stored or self.store()

    def for_download(self) -> tuple[Stored, str | None]:
        """Gives a resident array and the region to read of it, so that a slice of a resident array needs no job."""
        if self.origin and self.origin.stored and [step["op"] for step in self.steps] == ["slice"]:
            return self.origin.stored, self.steps[0]["region"]
        return self.store_if_lazy(), None
