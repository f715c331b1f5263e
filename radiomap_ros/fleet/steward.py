"""One drone's share of the site: where its follower may fly, and what it hands over to others."""

import math
import time

import numpy as np
import shapely

from radiomap_ros.fleet.balance import Balance, Standing
from radiomap_ros.fleet.ledger import Ledger
from radiomap_ros.fleet.messages import Intention, State
from radiomap_ros.fleet.peers import IN_TOUCH_S, Peers
from radiomap_ros.fleet.report import Report
from radiomap_ros.fleet.roster import Roster
from radiomap_ros.fleet.territory import as_text
from radiomap_ros.planning.route import AnyBelief
from radiomap_ros.settings.settings import Settings
from radiomap_ros.store.journal import Journal
from radiomap_ros.vehicle.orders import Mode
from radiomap_ros.vehicle.room import Room

_BALANCE_S = 10.0  # between two looks at the work
_STARTING_BALANCE_S = 1.5  # while any drone has yet to fly
_LEAVING_S = 4.0  # for the follower to agree
_ABSENT_S = 120.0  # of waiting while others fly, after which its ground goes to them
_FAIR_SHARE = 0.5  # of its distance: with so much work it sets out at once
_SETTLING_S = 12.0  # or else once no more has come for so long
_IDLE_SETTLING_S = 90.0  # with no work at all
_STRAY_STEP_M = 4.0


class Steward:
    def __init__(self, roster: Roster, settings: Settings, journal: Journal, peers: Peers) -> None:
        self._roster = roster
        self._settings = settings
        self._name = settings.vehicle.name
        self._peers = peers
        self.ledger = Ledger(roster, self._name, journal)
        self._state: State | None = None
        self._bound_m = np.empty((0, 2))  # where it is, where it will fly, and its home
        self._reported_s = -math.inf
        self._balanced_s = -math.inf
        self._leaving_s = -math.inf
        self._changed_s = -math.inf
        self._alone_s = math.inf  # since when it has waited while others flew
        self._ready = False
        self._room = Room(time.time_ns(), "", False, np.empty((0, 2)), 0.0)
        self._drawn: tuple = ()
        self.ledger.join({})

    def room(self, now_s: float) -> Room:
        """The same object, until something changes."""
        strays_m = np.round(np.reshape(self._peers.strays_m, (-1, 2)) / _STRAY_STEP_M) * _STRAY_STEP_M
        if (drawn := (self.ledger.territory, self.ledger.leaving, self._ready, strays_m.tolist())) != self._drawn:
            self._drawn = drawn
            wkt = as_text(self._roster.room_of(self.ledger.to_fly))
            self._changed_s = self._changed_s if wkt == self._room.wkt else now_s
            keep_off_m = 2 * self._roster.clearance_m + _STRAY_STEP_M
            self._room = Room(self._room.number + 1, wkt, self._ready, strays_m, keep_off_m)
        return self._room

    def report(self, report: Report, now_s: float) -> None:
        state = report.state(self._settings)
        own_room = self._roster.room_of(self.ledger.territory)
        apart = own_room.dwithin(shapely.Point(state.position_m), self._roster.stray_m)
        absent = not self.ledger.joined or now_s > self._alone_s + _ABSENT_S
        left_m = 0.0 if absent else state.left_m
        self._state = state.model_copy(update={"astray": state.flying and not apart, "left_m": left_m})
        self._bound_m = np.vstack([report.position_m, report.ahead_m[:, :2], report.home_m])
        self._reported_s = now_s
        others_fly = any(state.mode == Mode.SURVEYING for state in self._peers.fresh(now_s).values())
        self._alone_s = min(self._alone_s, now_s) if others_fly and report.mode == Mode.WAITING else math.inf
        if report.mode in (Mode.WAITING, Mode.FINISHED):
            self._ready = False
            self._changed_s = now_s
        if self.ledger.leaving and report.room == self.room(now_s).number:
            self.ledger.grant()

    def hear(self, sender: str, intention: Intention) -> None:
        self.ledger.join(self._peers.intentions)
        self.ledger.hear(sender, intention)

    def state(self, now_s: float) -> State | None:
        """None while its follower is silent."""
        return self._state if now_s < self._reported_s + IN_TOUCH_S else None

    def intention(self, now_s: float) -> Intention:
        ledger = self.ledger
        dealings = {
            "grants": ledger.grants,
            "taken": ledger.confirmations(self._peers.intentions),
            "partners": ledger.partners,
        }
        return Intention(state=self.state(now_s), territory=as_text(ledger.territory), **dealings)

    def due(self, now_s: float) -> bool:
        """Whether it is time for `balance`."""
        states = filter(None, [self.state(now_s), *self._peers.fresh(now_s).values()])
        starting = any(state.left_m and not state.flown_m for state in states)
        return now_s >= self._balanced_s + (_STARTING_BALANCE_S if starting else _BALANCE_S)

    def balance(self, belief: AnyBelief, now_s: float) -> None:
        """Look at how the work is shared, and perhaps begin to hand a piece over."""
        self._balanced_s = now_s
        ledger = self.ledger
        if ledger.leaving and now_s > self._leaving_s + _LEAVING_S:
            ledger.leaving = None
        if not (state := self.state(now_s)) or not ledger.joined or ledger.leaving:
            return
        pending = {grant.to for grant in ledger.grants}
        others = [one._replace(takes=one.takes and one.name not in pending) for one in self._peers.standings(now_s)]
        own = Standing(self._name, ledger.territory, state.position_m, state.left_m)
        balance = Balance(self._roster, belief, own, others)
        settled = now_s > self._changed_s + (_SETTLING_S if balance.own_m else _IDLE_SETTLING_S)
        self._ready |= state.mode == Mode.SURVEYING and (settled or balance.own_m > _FAIR_SHARE * state.left_m)
        if not state.astray:
            ledger.leaving = balance.handover(self._bound_m)
            self._leaving_s = now_s
