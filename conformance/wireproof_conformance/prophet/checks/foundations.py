"""What checks build on, for their `needs`. A missing request blocks those that send it without being named here."""

IDS = ("PRO-ID-001", "PRO-ID-002")
REFUSALS = ("PRO-CON-007",)
STORES = (*IDS, "PRO-STO-001")
SHARDS = ("PRO-HB-001",)
EVENTS = ("PRO-WAT-008",)
STATES = ("PRO-DES-009",)
RECORDS = ("PRO-DES-002",)
CREATION = ("PRO-RES-001",)
RULES = ("PRO-RUL-002",)
FENCES = (*RULES, "PRO-RUL-008")
COMMANDS = ("PRO-SCH-001",)
REPAIR = (*COMMANDS, "PRO-SCH-004")
