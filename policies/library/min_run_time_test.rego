package berth.min_run_time_test

import data.berth.decision

denials(action, now) := found if {
	found := decision.deny with data.min_run_time as "1d10m"
		with input as {"action": action, "now": now, "subject": {"started": "2000-01-01T00:00:00Z"}}
}

test_a_young_task_is_spared if {
	denials("kill", "2000-01-02T00:09:59.9Z") == {"a task runs for at least 1d10m before it is stopped"}
	count(denials("move", "2000-01-01T00:00:00Z")) == 1
}

test_the_time_itself_is_enough if denials("kill", "2000-01-02T00:10:00Z") == set()

test_bad_data[value] if {
	some value in ["10", "ten minutes", "-1m"]
	count(decision.data_errors) > 0 with data.min_run_time as value
}

test_a_number_has_no_unit if count(decision.data_errors) > 0 with data.min_run_time as 600
