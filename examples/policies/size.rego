# Refuses a task that is larger than data.yaml allows.
package berth.admission

deny contains msg if {
	input.kind == "Job"
	input.operation != "delete"
	some resource, limit in data.largest_task
	input.object.size[resource] > units.parse($"{limit}")
	msg := $"a task may have at most {limit} {resource}"
}
