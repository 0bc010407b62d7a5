"""What a column's name hints at. A hint only nominates a column: its values decide."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


PEOPLE = _words(
    "subject subj patient person participant respondent individual user customer cust client "
    "account household family member employee worker student pupil child player speaker writer "
    "driver"
)
ENTITIES = PEOPLE | _words(
    "animal firm company device sensor machine engine vehicle store shop site station "
    "school hospital clinic session cluster entity"
)
KEYS = _words("id ids nr no key uuid guid code number num name")
CATEGORIES = _words(
    "neighbourhood neighborhood zip zipcode postcode postal city town county district region "
    "state province country area zone borough suburb ward type category class kind brand make "
    "model manufacturer product occupation job industry sector department species genre"
)
# Parts of a date, from the longest to the shortest, with the most that each can count.
CALENDAR = {"quarter": 4, "month": 12, "week": 53, "day": 31, "hour": 24}
YEARS = _words("year yr anno annee jahr ano")
# These count from each entity's own start.
STAGES = _words("age visit round cycle season days weeks months")
TIMES = (
    YEARS
    | STAGES
    | frozenset(CALENDAR)
    | _words("time t ts timestamp date datetime dt period trend step timestep tick wave epoch qtr")
)
# Dates that describe a row's subject, rather than say when the row was recorded.
ATTRIBUTES = _words(
    "birth birthdate birthday born dob yob built build construction remod renovated founded "
    "established manufacture manufactured model expiry expiration hire hired joined"
)
# Stricter than TIMES: such a column is left out of drift tests, with no model to confirm it.
_CALENDAR_NAME = re.compile(
    r"(.*[\W_])?(year|yr|quarter|month|mnth|week|weekday|date|timestamp|period)"
    r"|t|time|day|hour|season|wave|dow|day.?of.?(week|month|year)"
)


def words_of(name: str) -> list[str]:
    """`patientID`, `patient_id` and `patientid` all give patient, id."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    if words and words[-1].endswith("id") and words[-1][:-2] in ENTITIES | CATEGORIES:
        return [*words[:-1], words[-1][:-2], "id"]
    return words


def is_entity(name: str) -> bool:
    """Such as `patient` or `store_no`, but neither `customer_age` nor `number_of_child`."""
    words = [word for word in words_of(name) if word not in KEYS]
    return len(words) == 1 and words[0] in ENTITIES and words_of(name)[0] not in KEYS - {"id"}


def is_person(name: str) -> bool:
    return is_entity(name) and not PEOPLE.isdisjoint(words_of(name))


def is_key(name: str) -> bool:
    words = words_of(name)
    return bool({"id", "uuid", "guid"} & set(words)) or words[-1:] in (["nr"], ["key"])


def is_category(name: str) -> bool:
    return not CATEGORIES.isdisjoint(words_of(name))


def is_time(name: str) -> bool:
    words = set(words_of(name))
    return not TIMES.isdisjoint(words) and words.isdisjoint({"per", "since", "of"})


def is_only_time(name: str) -> bool:
    """Such as `day` or `time_index`, but not `tenure_months` or `wait_time`."""
    return is_time(name) and set(words_of(name)) <= TIMES | KEYS | {"index", "idx"}


def is_calendar(name: str) -> bool:
    """Such as `orderDate` or `day_of_week`, but not `wait_time` or `age`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.strip()).lower()
    return _CALENDAR_NAME.fullmatch(words) is not None


def is_stage(name: str) -> bool:
    return not STAGES.isdisjoint(words_of(name))


def is_attribute(name: str) -> bool:
    return not ATTRIBUTES.isdisjoint(words_of(name))
