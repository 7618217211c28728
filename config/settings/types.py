"""The kinds of value that settings take, and the base class of a section."""

import re
from decimal import Decimal
from typing import Annotated, Any, Literal, Self, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator


def _count(value: Any) -> Any:
    """Read `1e7`, `10M` and `2.5k` as whole numbers."""
    if isinstance(value, str):
        if re.fullmatch(r"\d{1,3}\.000", value.strip()):
            raise ValueError("the point could be a decimal point or mark thousands. Leave it out")
        match = re.fullmatch(r"(\d+(?:\.\d+)?(?:e\+?\d{1,2})?)\s*([kmb]?)", value.strip().lower())
        if match:
            return Decimal(match[1]) * 1000 ** ["", "k", "m", "b"].index(match[2])
    return value


Count = Annotated[int, BeforeValidator(_count)]
Positive = Annotated[Count, Field(ge=1)]
Probability = Annotated[float, Field(ge=0, le=1)]
Discount = Annotated[float, Field(ge=0, lt=1)]
Width = Annotated[Count, Field(ge=1, le=8192)]
ONE_OR_MORE = BeforeValidator(lambda x: [x] if isinstance(x, str) else x)  # of a list of text
Convolutions = list[tuple[Width, Width, Width]]  # filters, kernel, stride


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @classmethod
    def of(cls, settings: BaseModel) -> Self:
        """This section of a run's settings."""
        return next(section for _, section in settings if isinstance(section, cls))

    @field_validator("*", mode="before")
    @classmethod
    def _only_switches_take_booleans(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[info.field_name or ""].annotation is not bool:
            raise ValueError("it is not a switch")
        return value

    @field_validator("*", mode="before")
    @classmethod
    def _choices_take_any_case(cls, value: Any, info: ValidationInfo) -> Any:
        is_choice = get_origin(cls.model_fields[info.field_name or ""].annotation) is Literal
        return value.lower() if is_choice and isinstance(value, str) else value
