# Refuses a job that would take its owner over a quota. A reduction always passes.
package berth.admission

import data.berth.library

deny contains msg if {
	quotas := _quota_by_owner
	input.kind == "Job"
	input.operation != "delete"
	some resource, limit in library.entry_for(quotas, input.object.owner)
	wanted := input.object.count * input.object.size[resource]
	used := input.usage[resource]
	used + wanted > limit
	wanted > 0
	not _quota_held_already(resource, wanted)
	msg := concat("", [
		$"{input.object.owner} would exceed the {resource} quota of {library.show(resource, limit)}: ",
		$"other jobs use {library.show(resource, used)} and this one asks for {library.show(resource, wanted)}",
	])
}

_quota_by_owner := {owner: library.amounts(limits) | some owner, limits in data.quota} if data.quota

_quota_held_already(resource, wanted) if {
	input.old.owner == input.object.owner
	wanted <= library.total(input.old, resource)
	not _quota_runs_again
}

# A finished job holds nothing, and any change but these starts it anew.
_quota_runs_again if {
	input.old_finished
	in_place := {"count", "priority", "labels", "grace"}
	object.remove(input.object, in_place) != object.remove(input.old, in_place)
}

data_errors contains msg if some msg in library.type_errors("data.quota", data.quota, "object")

data_errors contains msg if {
	some owner, limits in data.quota
	some msg in library.amounts_errors($"data.quota.{owner}", limits)
}
