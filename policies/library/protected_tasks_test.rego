package berth.protected_tasks_test

import data.berth.decision

denials(action, subject) := found if {
	found := decision.deny with input as {"action": action, "subject": subject}
		with data.protected_tasks as {"labels": {"protected": true}, "owners": ["ops"], "min_priority": 100}
}

test_each_match_protects if {
	denials("kill", {"labels": {"protected": "true"}}) == {"tasks with the label protected=true are protected"}
	denials("move", {"owner": "ops"}) == {"the tasks of ops are protected"}
	denials("kill", {"priority": 100}) == {"tasks of priority 100 and above are protected"}
}

test_other_tasks_and_actions_pass if {
	denials("kill", {"labels": {"protected": "false"}, "owner": "ann", "priority": 99}) == set()
	denials("displace", {"owner": "ops"}) == set()
}

test_bad_data[name] if {
	some name, setting in {"misspelt": {"label": {}}, "no list": {"owners": "ops"}, "two values": {"labels": {"a": [1, 2]}}}
	count(decision.data_errors) > 0 with data.protected_tasks as setting
}

label_protects(text, value) if {
	count(decision.deny) == 1 with data.protected_tasks as {"labels": {"a": value}}
		with input as {"action": "kill", "subject": {"labels": {"a": text}}}
}

test_labels_match_as_they_were_typed if {
	label_protects("True", true)
	label_protects("1.10", 1.1)
	label_protects("007", 7)
	not label_protects("seven", 7)
	not label_protects("1.10", "1.1")
}
