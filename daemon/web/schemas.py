"""The API's questions and answers. The OpenAPI document is made from these."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from toprecs_stream.inputs import MAX_ID_LENGTH

MAX_IDS = 10_000

Id = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH)]
Ids = Annotated[list[Id], Field(max_length=MAX_IDS)]
Count = Annotated[int, Field(ge=1, le=1000)]


class Question(BaseModel):
    # A mistyped filter must not pass for no filter.
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class AboutUser(Question):
    user: Id


class AboutItem(Question):
    item: Id


class AboutPair(AboutUser, AboutItem):
    pass


class Filters(Question):
    k: Count | None = Field(None, description="The list's length; `model.k` by default.")
    category: Id | None = Field(None, description="Only items of this category.")
    allow: Ids | None = Field(None, description="Only these items.")
    exclude: Ids | None = Field(None, description="None of these items.")


class Explained(Filters):
    explain: int = Field(0, ge=0, le=20, description="How many rated items to name for each entry.")


class ForUser(Explained, AboutUser):
    pass


class ForBasket(Explained):
    item: Ids = Field(description="The basket's items.")


class ForItem(Filters, AboutItem):
    pass


class RatingsPage(AboutUser):
    limit: Count = 100
    offset: int = Field(0, ge=0, le=2**31)


class Search(Question):
    q: Id = Field(description="Words that the title must hold, or an item's id.")
    k: Count = 10


class Profile(Question):
    profile_size: int = Field(100, ge=1, le=100_000, description="The threshold's profile size.")


class VisitorRating(AboutPair):
    rating: float | None = Field(allow_inf_nan=False, description="Null deletes the rating.")


class Problem(TypedDict):
    detail: str


class Titled(TypedDict):
    item: str
    title: str | None


class Because(Titled):
    score: float


class Neighbor(Titled):
    categories: tuple[str, ...]
    score: float


class Entry(Neighbor):
    reason: Literal["similar", "popular"]
    because: list[Because]


class Entries(TypedDict):
    items: list[Entry]


class UserList(Entries):
    user: str
    known: Annotated[bool, Field(description="False if the user has no ratings.")]


class Item(Titled):
    categories: tuple[str, ...]
    available: bool
    ratings: int


class Items(TypedDict):
    items: list[Item]


class Neighbors(Item):
    items: list[Neighbor]


class Prediction(TypedDict):
    user: str
    item: str
    rating: Annotated[float | None, Field(description="Null if no rated item is similar.")]


class Rating(Titled):
    rating: float
    timestamp: float
    event: Annotated[str | None, Field(description="Its kind, or null for a stated rating.")]


class Ratings(TypedDict):
    user: str
    total: int
    ratings: list[Rating]


class DeadLetter(TypedDict):
    time: float
    origin: str
    cause: str
    detail: str


class Demo(TypedDict):
    file: Annotated[str | None, Field(description="Null if the stream is simulated.")]
    users: Annotated[list[str], Field(description="Some users to look at.")]


class Model(TypedDict):
    similarity: str
    scoring: str
    algorithm: str
    scale: list[float]


class Status(TypedDict):
    version: str
    model: Model
    demo: Demo | None
    kafka_up: Annotated[bool | None, Field(description="Null in the demo, which has no Kafka.")]
    ready: bool
    idle: bool
    catching_up: bool
    lag: int
    events: dict[str, int]
    rejected: dict[str, int]
    events_per_second: float
    lists_per_second: float
    latency_p50: float | None
    latency_p99: float | None
    refresh_backlog: int
    staleness: float
    size: dict[str, int] | None
    dead_letters: list[DeadLetter]


class Similarities(TypedDict):
    edges: list[float]
    counts: list[int]
    fitted: Annotated[list[float], Field(description="The counts that the fit expects.")]
    distribution: str
    parameters: dict[str, float]
    profile_size: int
    threshold: Annotated[float | None, Field(description="Null means: read everything.")]
