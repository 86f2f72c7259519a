"""Finds the machines, racks and zones that a scenario names."""

from collections.abc import Sequence

from wireproof_protos.errors import suggestion
from wireproof_simulator.kernel.machines import Site


class Places:
    """Each is known by its number and by its name. A rack is also known as `zone/rack`."""

    def __init__(self, sites: Sequence[Site]) -> None:
        self.names = {
            "machine": {index: site.name for index, site in enumerate(sites)},
            "rack": {site.rack: site.rack_name for site in sites},
            "zone": {site.zone: site.zone_name for site in sites},
        }
        self._numbers: dict[str, dict[str, list[int]]] = {scope: {} for scope in self.names}
        for scope, names in self.names.items():
            for number, name in names.items():
                self._numbers[scope].setdefault(name, []).append(number)
        self._numbers["rack"] |= {f"{site.zone_name}/{site.rack_name}": [site.rack] for site in sites}

    def number(self, scope: str, target: int | str) -> int:
        """Raises LookupError with a sentence for the user."""
        numbers, count = self._numbers[scope], len(self.names[scope])
        # Where an inventory names its racks 1, 2 and 3, `rack: 1` means the name.
        found = numbers.get(str(target), [])
        if len(found) > 1:
            example = next(name for name in numbers if name.endswith(f"/{target}"))
            raise LookupError(f"several zones have a rack {target}. Name the zone too, as in {example}.")
        if found:
            return found[0]
        if any(name.isdecimal() for name in numbers):
            raise LookupError(f"no {scope} is named {target}.{suggestion(str(target), numbers)}")
        if str(target).isdecimal() and len(str(target)) < 10 and int(target) < count:
            return int(target)
        hint = suggestion(target, numbers) if isinstance(target, str) else ""
        raise LookupError(f"there is no {scope} {target}. They are numbered from 0 to {count - 1}.{hint}")

    def phrase(self, scope: str, targets: Sequence[int | str]) -> str:
        """For a report, by the names that all else in it uses."""
        names = [str(each) if scope == "service" else self._name(scope, int(each)) for each in targets]
        is_plain = all(name.startswith(f"{scope}-") for name in names)
        return f"{'' if is_plain else f'{scope} '}{', '.join(names)}"

    def _name(self, scope: str, number: int) -> str:
        text = self.text(scope, number)
        return text if isinstance(text, str) else self.names[scope][number]

    def text(self, scope: str, target: int | str) -> int | str:
        """A number where names were made up, else the shortest name that means this place and no other."""
        if isinstance(target, str):
            return target
        name = self.names[scope][target]
        choices: list[int | str] = [target] if name == f"{scope}-{target}" else []
        for choice in (*choices, name, *(f"{zone}/{name}" for zone in self.names["zone"].values())):
            try:
                if self.number(scope, choice) == target:
                    return choice
            except LookupError:
                continue
        return target
