# Caps the priority that each owner may claim, for a job or a reservation.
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

# Work that is above the cap may stay so, but claims no more room or time there.
_priority_held_already if {
	library.goes_on(input)
	input.object.priority <= input.old.priority
	object.get(input.object, "deadline", "") == object.get(input.old, "deadline", "")
	every resource in library.resources_of(input.object) {
		library.total(input.object, resource) <= library.total(input.old, resource)
	}
}

data_errors contains msg if some msg in library.type_errors("data.max_priority", data.max_priority, "object")

data_errors contains msg if {
	some owner, highest in data.max_priority
	some msg in library.whole_errors($"data.max_priority.{owner}", highest)
}
