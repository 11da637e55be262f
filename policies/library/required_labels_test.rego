package berth.required_labels_test

import data.berth.admission

denials(operation, kind, labels) := {msg |
	some msg in admission.deny with data.required_labels as {"Job": ["team"]}
		with input as {"operation": operation, "kind": kind, "object": {"labels": labels}}
	contains(msg, "label")
}

test_a_missing_or_empty_label_is_refused if {
	denials("create", "Job", {"team": "red"}) == set()
	denials("create", "Job", {}) == {"a job must have the label team"}
	denials("update", "Job", {"team": ""}) == {"a job must have the label team"}
}

test_other_kinds_and_deletes_pass if {
	denials("create", "Host", {}) == set()
	denials("delete", "Job", {}) == set()
}

test_reservations if {
	"a reservation must have the label team" in admission.deny with data.required_labels as {"Reservation": ["team"]}
		with input as {"operation": "create", "kind": "Reservation", "object": {"labels": {}}}
}

refuses_host(old, new) if {
	"a host must have the label rack" in admission.deny with data.required_labels as {"Host": ["rack"]}
		with input as {"operation": "update", "kind": "Host", "old": {"labels": old}, "object": {"labels": new}}
}

test_a_host_without_the_label_can_be_drained if {
	not refuses_host({}, {})
	refuses_host({"rack": "r1"}, {})
}

test_bad_data[name] if {
	some name, setting in {"unknown kind": {"jobs": ["team"]}, "no list": {"Job": "team"}, "no kind": ["team"]}
	count(admission.data_errors) > 0 with data.required_labels as setting
}
