"""Schedule group rules. Prophet only keeps them: stores fetch the list and build their group keys from it."""

from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_reference.core import Tables
from wireproof_reference.prophet.context import Context, rows
from wireproof_reference.prophet.ids import Ids

TABLE = "group rules"


class GroupRules:
    def __init__(self, context: Context, durable: Tables, ids: Ids) -> None:
        self._context = context
        self._ids = ids
        saved = (metapb.ScheduleGroupRule.FromString(data) for _, data in rows(durable, TABLE))
        self.by_name = {(rule.groupID, rule.name): rule for rule in saved}

    def add(self, given: metapb.ScheduleGroupRule) -> None:
        name = (given.groupID, given.name)
        if name not in self.by_name:
            self.by_name[name] = metapb.ScheduleGroupRule(id=self._ids.allocate(), groupID=name[0], name=name[1])
        rule = self.by_name[name]
        rule.groupByLabel = given.groupByLabel
        self._context.persist(TABLE, rule.id, rule.SerializeToString())
