"""The options that every analysis shares, and checks for any option."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

Detrend = int | Literal["auto", "ensemble_mean"]
Dims = str | Sequence[str] | None
Season = str | int | Sequence[int] | Sequence[str] | None

MAX_DEGREE = 5
_INITIALS = "JFMAMJJASOND"


def refuse(option: str, value: object, wanted: str) -> ValueError:
    """The error for a bad option: its name, its value and what would work."""
    return ValueError(f"{option}={value!r} is not valid: give {wanted}.")


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut short if they are many."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest or "none"


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise refuse(option, value, f"one of {listing(choices)}")


def check_switch(option: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise refuse(option, value, "True or False")


def check_count(option: str, value: Any, least: int, most: int | None = None) -> None:
    if not (_is_whole(value) and least <= value and (most is None or value <= most)):
        span = f"of at least {least}" if most is None else f"from {least} to {most}"
        raise refuse(option, value, f"a whole number {span}")


def check_probability(option: str, value: Any) -> None:
    if not (is_number(value) and 0 < value < 1):
        raise refuse(option, value, "a number between 0 and 1, such as 0.05")


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and np.isfinite(float(value))


def as_names(option: str, value: object) -> tuple[Any, ...]:
    """None, one name or several, as a tuple."""
    if value is None:
        return ()
    names = tuple(value) if _is_several(value) else (value,)  # type: ignore[arg-type]
    if not all(isinstance(name, Hashable) for name in names) or len(set(names)) < len(names):
        raise refuse(option, value, "a name, or a list of different names")
    return names


@dataclass(frozen=True)
class Common:
    """The shared options as the user gave them. Making one checks them."""

    max_lag: int | None = None
    dim: str | None = None
    anomalies: bool = True
    detrend: Detrend = "auto"
    season: Season = None
    pool: Dims = None
    alpha: float = 0.05

    def __post_init__(self) -> None:
        if self.max_lag is not None:
            check_count("max_lag", self.max_lag, 1)
        if not isinstance(self.dim, str | None):
            raise refuse("dim", self.dim, "the name of one dimension")
        check_switch("anomalies", self.anomalies)
        check_probability("alpha", self.alpha)
        self._check_detrend()
        _ = self.pooled, self.seasons

    @cached_property
    def pooled(self) -> tuple[str, ...]:
        return as_names("pool", self.pool)

    @cached_property
    def seasons(self) -> dict[str, tuple[int, ...]]:
        """The month numbers of each season, by name. Empty without ``season``."""
        if self.season is None:
            return {}
        given = as_names("season", self.season)
        if given and all(isinstance(name, str) for name in given):
            return {name: _months_of(name) for name in given}
        if given and all(_is_whole(month) and 1 <= month <= 12 for month in given):
            return {" ".join(map(str, given)): tuple(map(int, given))}
        wanted = "initials such as 'DJF', a list of such names, or month numbers from 1 to 12"
        raise refuse("season", self.season, wanted)

    @property
    def season_axis(self) -> list[str]:
        """The labels of the result's ``season`` dimension. Only a list of names makes one."""
        named = _is_several(self.season) and not next(iter(self.seasons))[0].isdigit()
        return list(self.seasons) if named else []

    def _check_detrend(self) -> None:
        detrend = self.detrend
        named = isinstance(detrend, str) and detrend in ("auto", "ensemble_mean")
        if not (named or (_is_whole(detrend) and 0 <= int(detrend) <= MAX_DEGREE)):
            wanted = f"'auto', 'ensemble_mean' or a polynomial degree from 0 to {MAX_DEGREE}"
            raise refuse("detrend", detrend, wanted)
        if detrend == "ensemble_mean" and not self.pooled:
            raise ValueError(
                "detrend='ensemble_mean' needs the ensemble's dimension: add pool='member', say."
            )
        if not self.anomalies and detrend not in ("auto", 0):
            raise ValueError(
                f"detrend={detrend!r} has no effect with anomalies=False, which removes the mean "
                "alone. Leave one of them out."
            )


def _is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _is_several(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _months_of(name: str) -> tuple[int, ...]:
    first = (2 * _INITIALS).find(name.upper())
    if first < 0 or not 2 <= len(name) <= 12:
        wanted = "the initials of consecutive months, such as 'DJF' or 'JJAS', or month numbers"
        raise refuse("season", name, wanted)
    return tuple((first + k) % 12 + 1 for k in range(len(name)))
