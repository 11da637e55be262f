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

change(kind, old, new) := {"kind": kind, "operation": "update", "old": old, "object": object.union(old, new)}

test_work_above_the_cap_may_shrink_but_not_grow_or_run_again if {
	job := {"owner": "ann", "priority": 5, "count": 2, "size": {"cpu": 1}}
	denials(change("Job", job, {"count": 1})) == set()
	count(denials(change("Job", job, {"count": 3}))) == 1
	count(denials(object.union(change("Job", job, {"command": ["again"]}), {"old_finished": true}))) == 1
}

test_reservations_are_capped_too if {
	booking := {"owner": "ann", "priority": 5, "deadline": "2030-01-01T00:00:00Z", "stages": [{"count": 2, "size": {"cpu": 1}}]}
	count(denials({"kind": "Reservation", "object": booking})) == 1
	denials(change("Reservation", booking, {"priority": 4})) == set()
	count(denials(change("Reservation", booking, {"deadline": "2031-01-01T00:00:00Z"}))) == 1
}

test_bad_data if {
	`data.max_priority.ann must be a whole number, not "high"` in admission.data_errors with data.max_priority as {"ann": "high"}
}
