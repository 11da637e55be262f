# Spares tasks by label, owner or priority. A move stops a task too.
package berth.decision

import data.berth.library

deny contains $"tasks with the label {name}={value} are protected" if {
	some name, value in data.protected_tasks.labels
	input.action in {"kill", "move"}
	_label_is(input.subject.labels[name], value)
}

deny contains $"the tasks of {input.subject.owner} are protected" if {
	owners := data.protected_tasks.owners
	input.action in {"kill", "move"}
	input.subject.owner in owners
}

deny contains $"tasks of priority {lowest} and above are protected" if {
	lowest := data.protected_tasks.min_priority
	input.action in {"kill", "move"}
	input.subject.priority >= lowest
}

# A label stays as it was typed, but in data True is a boolean, and 1.10 and 007 are numbers.
_label_is(text, text)

_label_is(text, value) if {
	is_boolean(value)
	lower(text) == $"{value}"
}

_label_is(text, value) if {
	is_number(value)
	regex.match(`^-?\d{1,30}(\.\d{1,30})?$`, text)
	to_number(regex.replace(text, `^(-?)0+(\d)`, "$1$2")) == value
}

data_errors contains msg if {
	fields := {"labels": "object", "owners": "array", "min_priority": "number"}
	some msg in library.field_errors("data.protected_tasks", data.protected_tasks, fields)
}

data_errors contains msg if some msg in library.strings_errors("data.protected_tasks.owners", data.protected_tasks.owners)

data_errors contains $"data.protected_tasks.labels.{name} must be one value" if {
	some name, value in data.protected_tasks.labels
	type_name(value) in {"array", "object", "null"}
}
