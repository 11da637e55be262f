package berth.priority_test

import data.berth.admission

denials(write) := {msg |
	some msg in admission.deny with data.max_priority as {"*": 0, "ops": 100}
		with input as object.union({"kind": "Job", "operation": "create"}, write)
	contains(msg, "priority")
}

test_each_owner_has_a_cap if {
	denials({"object": {"owner": "ops", "priority": 100}}) == set()
	denials({"object": {"owner": "ops", "priority": 101}}) == {"ops may claim a priority of at most 100, not 101"}
	denials({"object": {"owner": "ann", "priority": 0}}) == set()
	count(denials({"object": {"owner": "ann", "priority": 1}})) == 1
}

test_a_priority_may_be_kept_but_not_raised_or_handed_on if {
	old := {"owner": "ann", "priority": 5}
	denials({"operation": "update", "old": old, "object": old}) == set()
	count(denials({"operation": "update", "old": old, "object": {"owner": "ann", "priority": 6}})) == 1
	count(denials({"operation": "update", "old": old, "object": {"owner": "bob", "priority": 5}})) == 1
}

test_bad_data if {
	`data.max_priority.ann must be a whole number, not "high"` in admission.data_errors with data.max_priority as {"ann": "high"}
}
