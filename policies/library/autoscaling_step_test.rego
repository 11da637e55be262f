package berth.autoscaling_step_test

import data.berth.decision

denials(before, after) := found if {
	found := decision.deny with data.autoscaling_step as {"max_count_change": 10, "max_factor": 1.5}
		with input as {"action": "resize", "subject": object.union(before, {"proposed": after})}
}

tasks(n) := {"count": n, "size": {"cpu": 1}}

cores(n) := {"count": 1, "size": {"cpu": n}}

test_count_change if {
	denials(tasks(100), tasks(110)) == set()
	denials(tasks(100), tasks(89)) == {"one step may change the count by at most 10, not from 100 to 89"}
}

test_count_factor if {
	denials(tasks(4), tasks(6)) == set()
	denials(tasks(4), tasks(7)) == {"one step may change the count by a factor of at most 1.5, not from 4 to 7"}
}

test_one_task_more_or_less_always_passes if {
	denials(tasks(0), tasks(1)) == set()
	denials(tasks(2), tasks(1)) == set()
}

test_size_factor if {
	denials(cores(0.2), cores(0.3)) == set()
	denials(cores(2), cores(1)) == {"one step may change cpu by a factor of at most 1.5, not from 2 to 1"}
}

test_bad_data[name] if {
	some name, setting in {"below one": {"max_factor": 0.5}, "text": {"max_factor": "2"}, "misspelt": {"factor": 2}}
	count(decision.data_errors) > 0 with data.autoscaling_step as setting
}
