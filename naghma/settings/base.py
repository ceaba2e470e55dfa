"""What every group of parameters has in common."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from naghma.errors import nearest_name


class Section(BaseModel):
    """Parameters that are fixed once read. An unknown key is refused, with the nearest known one."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'; the nearest is '{nearest_name(key, cls.model_fields)}'")
        return values
