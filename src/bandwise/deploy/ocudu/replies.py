"""How the gNB answers the commands on its WebSocket, silent failures included. The messages are its own."""

import json
import re
from collections.abc import Mapping
from typing import Any

from bandwise.deploy.ocudu.quotas import SET_QUOTA
from bandwise.deploy.ratios import NO_SD, Cell, Quota

SUBSCRIBE, UNSUBSCRIBE, QUIT = "metrics_subscribe", "metrics_unsubscribe", "quit"
_MOST_CHANGES_A_SLOT = 4
_KINDS = {str: "a string", int: "an integer", list: "an array"}


class _Refusal(Exception):
    """Its message is the reply's `error`."""


class RemoteControl:
    """A cell's `quotas`, and the commands that change them."""

    def __init__(self, cell: Cell, quotas: Mapping[str, Quota]) -> None:
        self._names = {(cell.mcc + cell.mnc, sst, int(sd, 16)): name for name, (sst, sd) in cell.snssai.items()}
        self.quotas, self._slot, self._changes = dict(quotas), -1, 0

    def answer(self, text: str, slot: int) -> dict[str, str]:
        """The reply, without its timestamp, to a request that comes in this slot."""
        reply: dict[str, str] = {}
        self._slot, self._changes = slot, self._changes * (slot == self._slot)
        try:
            request = _parsed(text)
            reply["cmd"] = name = _field(request, "cmd", str)
            if name == SET_QUOTA:
                self._set(_field(request, "policies", None))
            elif name not in (SUBSCRIBE, UNSUBSCRIBE, QUIT):
                raise _Refusal(f"Unknown command type: {name}")
        except _Refusal as refusal:
            reply["error"] = str(refusal)
        return reply

    def _set(self, policy: object) -> None:
        if _field(policy, "resourceType", str) != "PRB":
            raise _Refusal("Only 'resourceType' PRB value is supported")
        members = list(map(_member, _field(policy, "rRMPolicyMemberList", list)))
        quota = Quota(0, _ratio(policy, "min_prb_policy_ratio", 0), _ratio(policy, "max_prb_policy_ratio", 100))
        _ratio(policy, "dedicated_ratio", 0)
        for name in filter(None, map(self._names.get, members)):
            if quota.minimum <= quota.maximum and quota != self.quotas[name] and self._changes < _MOST_CHANGES_A_SLOT:
                self.quotas[name], self._changes = quota, self._changes + 1


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line, column, place = (getattr(error, each, 1) for each in ("lineno", "colno", "pos"))
        raise _Refusal(
            f"[json.exception.parse_error.101] parse error at line {line}, column {column}: syntax error while "
            f"parsing value - invalid literal; last read: '{text[place : place + 1]}'"
        ) from None


def _field(table: object, key: str, kind: type | None, default: int | None = None) -> Any:
    if not (isinstance(table, dict) and key in table):
        if default is None:
            raise _Refusal(f"'{key}' object is missing and it is mandatory")
        return default
    if kind and type(table[key]) is not kind:
        raise _Refusal(f"'{key}' object value type should be {_KINDS[kind]}")
    return table[key]


def _member(member: object) -> tuple[str, int, int]:
    if not re.fullmatch(r"[0-9]{5,6}", plmn := _field(member, "plmn", str)):
        raise _Refusal("Invalid PLMN identity value")
    sst, sd = _field(member, "sst", int), _field(member, "sd", int, int(NO_SD, 16)) % 2**32
    if sd > int(NO_SD, 16):
        raise _Refusal("Invalid slice differentiator value")
    return plmn, sst % 256, sd


def _ratio(policy: object, key: str, default: int) -> int:
    if (ratio := int(_field(policy, key, int, default)) % 2**32) > 100:
        raise _Refusal(f"'{key}' value out of range, received '{ratio}', valid range is from 0 to 100")
    return ratio
