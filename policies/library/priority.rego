# Caps the priority that each owner may claim.
package berth.admission

import data.berth.library

deny contains msg if {
	caps := data.max_priority
	input.operation != "delete"
	highest := library.entry_for(caps, input.object.owner)
	input.object.priority > highest
	not _priority_held_already
	msg := $"{input.object.owner} may claim a priority of at most {highest}, not {input.object.priority}"
}

_priority_held_already if {
	input.old.owner == input.object.owner
	input.object.priority <= input.old.priority
}

data_errors contains msg if some msg in library.type_errors("data.max_priority", data.max_priority, "object")

data_errors contains msg if {
	some owner, highest in data.max_priority
	some msg in library.whole_errors($"data.max_priority.{owner}", highest)
}
