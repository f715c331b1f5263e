"""All that ever leaves a vehicle: its intentions, and parcels of readings."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, TypeAdapter

from radiomap_ros.errors import RadiomapError
from radiomap_ros.readings import Readings

MOST_IN_PARCEL = 36  # so that one fits a packet
Name = Annotated[str, Field(max_length=200)]
Metres = Annotated[float, Field(ge=-1e6, le=1e6)]
Place = tuple[Metres, Metres]
Whole = Annotated[int, Field(ge=-(2**63), lt=2**63)]


class Dropped(RadiomapError):
    """A message is not believed. The text is the cause, by which drops are counted."""


class _Message(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")


class Grant(_Message):
    """A piece of territory that its sender has left, and given up."""

    id: Name
    to: Name
    piece: str  # WKT, as are territories


class State(_Message):
    mode: Name = "waiting"
    reason: Name = ""
    flying: bool = False
    astray: bool = False  # it is outside the room that keeps it apart from the others
    expected_m: list[tuple[Metres, Metres, Metres]] = Field(min_length=1, max_length=16)  # from here on, it will read
    left_m: FiniteFloat = Field(0.0, ge=0, le=1e7)  # that it can still spend; above zero, it asks for work
    flown_m: FiniteFloat = 0.0
    charge: FiniteFloat | None = None
    left_s: FiniteFloat | None = None

    @property
    def position_m(self) -> Place:
        return self.expected_m[0][:2]


class Intention(_Message):
    kind: Literal["intention"] = "intention"
    state: State | None = None  # none from one that only watches, or whose follower is silent
    territory: str = ""
    grants: list[Grant] = Field([], max_length=32)  # until each is confirmed
    taken: list[Name] = []  # the grants that it confirms
    partners: list[Name] = []  # whom it has ever given to or taken from
    holds: list[tuple[Name, Whole, Annotated[int, Field(ge=0, lt=2**40)]]] = []  # so many of each source and boot


class Parcel(_Message):
    """Successive readings of one source and boot, in the order of their first journal."""

    kind: Literal["parcel"] = "parcel"
    first: int = Field(ge=0, lt=2**40)
    columns: dict[str, Annotated[list[bool | Whole | float | Name], Field(max_length=MOST_IN_PARCEL)]]

    @classmethod
    def of(cls, first: int, readings: Readings) -> "Parcel":
        """A column of one value travels as that."""
        columns = {name: column.tolist() for name, column in readings.columns().items()}
        short = {
            name: one[:1] if len(set(map(repr, one))) == 1 and name != "x" else one for name, one in columns.items()
        }
        return cls.model_construct(first=first, columns=short)

    @property
    def readings(self) -> Readings:
        try:
            readings = Readings.of(**self.columns)
        except (KeyError, OverflowError, TypeError, ValueError):
            raise Dropped("malformed") from None
        if len(set(zip(readings.source, readings.boot, strict=True))) != 1 or not all(
            isinstance(text, str) for column in readings.columns().values() if column.dtype == object for text in column
        ):
            raise Dropped("malformed")
        return readings


Message = Intention | Parcel
MESSAGE: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Field(discriminator="kind")])
