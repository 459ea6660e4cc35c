"""The base of every typed group of parameters."""

from pydantic import BaseModel, ConfigDict


class Params(BaseModel):
    """Immutable, and refuses unknown keys. Reads "1e-3" as a number, which PyYAML does not."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
