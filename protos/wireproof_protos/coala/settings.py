"""A server's settings, in upstream's own tree and with its defaults, so that its config.yaml is a valid file."""

import difflib
import json
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from wireproof_protos.plumbing.documents import read_document

_LENIENT = "lenient"
_MISSPELT = 0.8
"""How like a known key an unknown one has to be, to be taken for a slip."""


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number, found true or false")
    return value


_Number = BeforeValidator(_not_a_switch)
Count = Annotated[int, Field(ge=0, lt=2**31), _Number]
Positive = Annotated[int, Field(ge=1, lt=2**31), _Number]
Rate = Annotated[float, Field(ge=0, le=1e30), _Number]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    unused: ClassVar[tuple[str, ...]] = ()
    """Upstream's keys that have no bearing on the wire."""

    @model_validator(mode="before")
    @classmethod
    def _without_unused(cls, data: Any, info: ValidationInfo) -> Any:
        if not isinstance(data, dict):
            return data
        if info.context == _LENIENT:
            return {key: value for key, value in data.items() if key in cls.model_fields and value is not None}
        return {key: value for key, value in data.items() if key not in cls.unused}

    @classmethod
    def split(cls, data: Any) -> tuple[Any, list[str]]:
        """The tree without the keys that an application has added, and their dotted names. Misspelt keys stay."""
        if not isinstance(data, dict):
            return data, []
        kept, added = {}, []
        for key, value in data.items():
            if key in cls.model_fields and isinstance(section := cls.model_fields[key].default, _Section):
                kept[key], inner = section.split(value)
                added += [f"{key}.{name}" for name in inner]
            elif key in cls.unused or difflib.get_close_matches(str(key).lower(), cls.model_fields, cutoff=_MISSPELT):
                kept[key] = value
            else:
                added.append(str(key))
        return kept, added


class OptimizerSettings(_Section):
    unused = ("weight_decay",)

    type: str = "Adam"
    lr: Rate = 0.001
    momentum: Rate = 0.9


class ClientSettings(_Section):
    unused = ("seed",)

    track: bool = False
    batch_size: Positive = 32
    test_batch_size: Positive = 5
    local_epoch: Count = 10
    local_test: bool = False
    optimizer: OptimizerSettings = OptimizerSettings()


class ServerSettings(_Section):
    unused = (
        *("visualize", "save_model_every", "save_model_path", "batch_size", "epoch", "optimizer"),
        "aggregation_stragtegy",  # So spelt in EasyFL's default file, and never read.
    )

    track: bool = False
    rounds: Count = 10
    """0 means until stopped."""
    clients_per_round: Positive = 5
    random_selection: bool = True
    aggregation_strategy: Literal["FedAvg", "equal"] = "FedAvg"
    aggregation_content: Literal["all", "parameters"] = "all"
    test_every: Positive = 1
    test_all: bool = False
    round_timeout: Annotated[float, Field(gt=0, le=1e8), _Number] = 300.0
    """Seconds that training, and then testing, may each take. Upstream has no such limit."""
    max_empty_rounds: Count = 1
    """So many rounds in a row without any upload fail the run; 0 means that none does. Upstream lacks it too."""


class Settings(_Section):
    unused = (
        *("data", "model", "gpu", "device", "distributed", "tracking", "resource_heterogeneous"),
        *("is_remote", "local_port", "tracker_addr", "server_addr", "index", "checkpoint_path"),
    )

    task_id: str = ""
    seed: Annotated[int, Field(ge=-(2**63), lt=2**63), _Number] = 0
    test_mode: Literal["test_in_client", "test_in_server"] = "test_in_client"
    test_method: Literal["average", "weighted"] = "average"
    server: ServerSettings = ServerSettings()
    client: ClientSettings = ClientSettings()

    @classmethod
    def from_configuration(cls, text: str) -> Self | None:
        """From a TaskMetric's configuration, whatever other keys it has. None if it cannot be understood."""
        try:
            return cls.model_validate(json.loads(text), context=_LENIENT)
        except (ValueError, RecursionError):
            return None


def load_settings(path: Path) -> Settings:
    return read_document(path).parse(Settings)
