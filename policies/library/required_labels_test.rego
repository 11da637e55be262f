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

test_bad_data[name] if {
	some name, setting in {"unknown kind": {"jobs": ["team"]}, "no list": {"Job": "team"}, "no kind": ["team"]}
	count(admission.data_errors) > 0 with data.required_labels as setting
}
