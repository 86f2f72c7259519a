"""The chapters of an XR's life. Each is played when a check first asks for it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from wireproof_conformance.composition.functions import Functions
from wireproof_conformance.composition.inputs.scenario import Scenario
from wireproof_conformance.composition.life.controller import Controller
from wireproof_conformance.composition.life.edits import allowed_edits
from wireproof_conformance.composition.life.providers import Providers
from wireproof_conformance.composition.life.record import XR, Chapter, Reconcile, Theme, World
from wireproof_conformance.engine import Run
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.caller.statuses import TIME, Stage
from wireproof_reference.crossplane.objects import mapping, merged, text

RECONCILES_TO_SETTLE = 10
"""Counted from the last new resource, and from the last thing that a provider did."""
MOST_RECONCILES = 160
"""In one chapter: enough for a chain of 50 resources, of which each waits until the one before it is ready."""
MOST_SINGLED_OUT, MOST_EDITS, RANDOM_ORDERS = 60, 40, 3

Pace = Callable[[World], Mapping[str, Stage]]
"""What the providers do between two reconciles: the new stage of some resources."""
Item = TypeVar("Item")


def _stand_still(world: World) -> dict[str, Stage]:
    return {}


def _step_by_step(world: World) -> dict[str, Stage]:
    return {key: each.stage.next for key, each in world.resources.items()}


def _at_once(world: World) -> dict[str, Stage]:
    return dict.fromkeys(world.resources, Stage.READY)


class Life:
    def __init__(self, run: Run, scenario: Scenario, functions: Functions) -> None:
        self.providers = Providers(scenario)
        self.controller = Controller(scenario, functions, self.providers)
        self.chapters: list[Chapter] = []
        self._run = run
        self._scenario = scenario
        self._played: set[Theme] = set()

    @property
    def creation(self) -> Chapter:
        return self.told(Theme.CREATION)[0]

    @property
    def steady(self) -> World:
        return self.creation.last.after

    def told(self, *themes: Theme) -> list[Chapter]:
        """The chapters of these themes. A pipeline that fails on the way to ready has only its creation."""
        stories = {
            Theme.CREATION: self._creation,
            Theme.ORDER: self._orders,
            Theme.UNREADY: self._losses_of_readiness,
            Theme.INPUT_MISSING: self._missing_inputs,
            Theme.DELETED_BY_HAND: self._deletions_by_hand,
            Theme.GIVEN_UPDATE: self._given_updates,
            Theme.TRIED_UPDATE: self._tried_updates,
        }
        for theme in themes:
            if theme not in self._played and (theme is Theme.CREATION or not self.creation.last.failure):
                self.chapters += list(stories[theme]())
                self._played.add(theme)
        return [chapter for theme in themes for chapter in self.chapters if chapter.theme is theme]

    def of_another(self, composite: Object, title: str) -> Chapter:
        """The creation of another XR, off the record."""
        return self._play(Chapter(Theme.ORDER, title), _new(composite), _at_once)

    def once_more(self) -> Reconcile:
        return self.controller.reconcile(self.steady, "when nothing has changed")

    def _creation(self) -> Iterator[Chapter]:
        chapter = Chapter(Theme.CREATION, "the XR is created", always_shown=True)
        yield self._play(chapter, _new(self._scenario.composite_for(self._scenario.example)), _step_by_step)
        for entry in chapter.last.entries:
            self._run.transcript.add(entry)

    def _orders(self) -> Iterator[Chapter]:
        keys = self._singled_out()
        if len(keys) < 2:
            return
        for key in keys:
            start = next(each.after for each in self.creation if key in each.after.resources)
            slow = Chapter(Theme.ORDER, f"{key} is the last to turn ready")
            self._play(slow, start, lambda world, key=key: _at_once(world) | {key: Stage.UNREADY}, providers_first=True)  # type: ignore[misc]
            yield self._play(slow, slow.last.after, _at_once, providers_first=True, until=self.steady)
            first = Chapter(Theme.ORDER, f"{key} is the first to turn ready")
            yield self._play(first, self._moved(start, {key: Stage.READY}), _stand_still)
        for number in range(1, RANDOM_ORDERS + 1):
            chapter = Chapter(Theme.ORDER, f"resources turn ready in random order {number}")
            pace = self._random_pace(number)
            yield self._play(chapter, self.creation.reconciles[0].after, pace, providers_first=True, until=self.steady)

    def _random_pace(self, number: int) -> Pace:
        chance = self._run.random(f"order {number}")

        def pace(world: World) -> dict[str, Stage]:
            waiting = [key for key, each in world.resources.items() if each.stage is not Stage.READY]
            return {key: world.resources[key].stage.next for key in chance.sample(waiting, (len(waiting) + 1) // 2)}

        return pace

    def _losses_of_readiness(self) -> Iterator[Chapter]:
        keys = self._singled_out()
        if keys:
            yield self._setback(
                Theme.UNREADY, "all lose readiness", self._moved(self.steady, self._all(Stage.REGRESSED))
            )
        for key in keys if keys[1:] else ():
            chapter = Chapter(Theme.UNREADY, f"{key} loses readiness")
            yield self._play(chapter, self._moved(self.steady, {key: Stage.REGRESSED}), _stand_still)

    def _missing_inputs(self) -> Iterator[Chapter]:
        steady = self.steady
        for key in self._singled_out():
            chapter = Chapter(Theme.INPUT_MISSING, f"{key} is observed without its status")
            yield self._play(chapter, self._moved(steady, {key: Stage.CREATED}), _stand_still)
        # As after a restore from a backup, which brings no status back.
        bare = {name: value for name, value in steady.composite.items() if name != "status"}
        restored = replace(self._moved(steady, self._all(Stage.CREATED)), composite=bare)
        yield self._setback(Theme.INPUT_MISSING, "all lose their status", restored)
        for body in self._required_objects():
            title = f"the {body['kind']} {text(body, 'metadata', 'name')} is missing for a while"
            yield self._play(Chapter(Theme.INPUT_MISSING, title), replace(steady, missing=body), _stand_still)

    def _required_objects(self) -> Sequence[Object]:
        """Not those found by their labels, as a pipeline may well compose one resource for each."""
        cluster = self._scenario.cluster
        asked = (*self.steady.seeds.values(), *(step.requirements for step in self._scenario.steps))
        selectors = [each for a in asked for each in (*a.resources.values(), *a.extra_resources.values())]
        single = (each for each in selectors if each.HasField("match_name") or each.kind == "EnvironmentConfig")
        found = [body for selector in single for body in cluster.matching(selector)]
        objects = [body for body in cluster.objects if body in found]
        return self._some(objects, MOST_SINGLED_OUT, "required resources were taken away")

    def _deletions_by_hand(self) -> Iterator[Chapter]:
        resources = self.steady.resources
        for key in (
            self._some(list(resources), MOST_SINGLED_OUT, "resources were deleted by hand")
            if len(resources) > 1
            else ()
        ):
            world = replace(self.steady, resources={other: each for other, each in resources.items() if other != key})
            yield self._play(
                Chapter(Theme.DELETED_BY_HAND, f"{key} is deleted by hand", exempt=[key]), world, _stand_still
            )

    def _given_updates(self) -> Iterator[Chapter]:
        for name, example in self._scenario.updates:
            yield self._updated(Chapter(Theme.GIVEN_UPDATE, f"the XR is updated to {name}", always_shown=True), example)

    def _tried_updates(self) -> Iterator[Chapter]:
        label, *others = allowed_edits(self._scenario)
        edits = [label, *self._some(others, MOST_EDITS, "possible updates were tried")]
        chapters = [self._updated(Chapter(Theme.TRIED_UPDATE, e.title, any_text=e.any_text), e.example) for e in edits]
        telling = (each for each in chapters if each.last.after.resources.keys() != self.steady.resources.keys())
        next(telling, chapters[0]).always_shown = not self._scenario.updates
        return iter(chapters)

    def _updated(self, chapter: Chapter, example: Object) -> Chapter:
        before = self.steady.composite
        metadata = {"generation": 2, "resourceVersion": str(int(before["metadata"]["resourceVersion"]) + 1)}
        edited = merged(_new(self._scenario.composite_for(example)).composite, {"metadata": metadata})
        return self._play(
            chapter, replace(self.steady, composite=edited | {"status": mapping(before, "status")}), _at_once
        )

    def _setback(self, theme: Theme, title: str, world: World) -> Chapter:
        chapter = self._play(Chapter(theme, title, always_shown=True), world, _stand_still)
        return self._play(chapter, chapter.last.after, _at_once, providers_first=True)

    def _play(
        self, chapter: Chapter, world: World, pace: Pace, *, providers_first: bool = False, until: World | None = None
    ) -> Chapter:
        """Reconciles until neither Crossplane nor a provider has anything left to do."""
        main = chapter.theme is Theme.CREATION
        patience = RECONCILES_TO_SETTLE if main or self.creation.at_rest else 1
        world = self._moved(world, pace(world)) if providers_first else world
        # What the XR's own conditions set off shows in the main chapters.
        conditions_aside = not chapter.always_shown and "conditions" not in self.providers.reads.text.lower()
        seen, idle = set(world.resources), 0
        chapter.at_rest = False
        while idle < patience and len(chapter.reconciles) < MOST_RECONCILES and not chapter.at_rest:
            record = self.controller.reconcile(
                world, f"in reconcile {len(chapter.reconciles) + 1} when {chapter.title}"
            )
            chapter.reconciles.append(record)
            if not main and _is_uneventful(record, self.creation.last):
                record.entries = [replace(entry, body=None) for entry in record.entries]
            world = self._moved(record.after, pace(record.after))
            providers_acted = world is not record.after
            idle = 0 if record.after.resources.keys() - seen or providers_acted else idle + 1
            seen |= record.after.resources.keys()
            changed = record.changed and not (conditions_aside and record.changed_only_conditions)
            chapter.at_rest = not providers_acted and (not changed or bool(until and world.is_like(until)))
            # New keys in every reconcile would go on for ever.
            if sum(bool(each.deleted and each.created) for each in chapter) >= patience:
                break
        return chapter

    def _moved(self, world: World, stages: Mapping[str, Stage]) -> World:
        moved = {
            key: self.providers.resource(key, each.applied, stages[key], each)
            for key, each in world.resources.items()
            if stages.get(key, each.stage) is not each.stage and not each.inert
        }
        return replace(world, resources={**world.resources, **moved}) if moved else world

    def _all(self, stage: Stage) -> dict[str, Stage]:
        return dict.fromkeys(self.steady.resources, stage)

    def _singled_out(self) -> Sequence[str]:
        keys = [key for key, each in self.steady.resources.items() if not each.inert]
        return self._some(keys, MOST_SINGLED_OUT, "resources were held back or disturbed on their own")

    def _some(self, items: list[Item], most: int, what: str) -> Sequence[Item]:
        if len(items) <= most:
            return items
        self._run.note(f"{most} of {len(items)} {what}. Another --seed picks others.")
        return [items[n] for n in sorted(self._run.random(what).sample(range(len(items)), most))]


def _new(composite: Object) -> World:
    return World(merged(composite, {"metadata": {"generation": 1, "resourceVersion": "1", "creationTimestamp": TIME}}))


def _is_uneventful(record: Reconcile, steady: Reconcile) -> bool:
    """Its messages need not be kept."""
    same = all(body is steady.desired.get(key) for key, body in record.desired.items() if key != XR)
    return same and not (record.failure or record.refusals or record.deleted or record.after.ready)
