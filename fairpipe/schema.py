"""The base of every typed group of parameters."""

from pydantic import BaseModel, ConfigDict


class Params(BaseModel):
    """An immutable model that refuses unknown keys. Unlike PyYAML, it reads "1e-3" as a number."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
