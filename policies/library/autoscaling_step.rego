# Bounds how far one resize may change a job.
package berth.decision

import data.berth.library

deny contains $"one step may change the count by at most {most}, not from {before} to {after}" if {
	most := data.autoscaling_step.max_count_change
	input.action == "resize"
	before := input.subject.count
	after := input.subject.proposed.count
	abs(after - before) > most
}

deny contains $"one step may change the count by a factor of at most {factor}, not from {before} to {after}" if {
	factor := data.autoscaling_step.max_factor
	input.action == "resize"
	before := input.subject.count
	after := input.subject.proposed.count

	# Otherwise a small job could never change, nor one at zero start.
	abs(after - before) > 1
	_step_exceeds(before, after, factor)
}

deny contains $"one step may change {resource} by a factor of at most {factor}, not from {shown[0]} to {shown[1]}" if {
	factor := data.autoscaling_step.max_factor
	input.action == "resize"
	some resource in (object.keys(input.subject.size) | object.keys(input.subject.proposed.size))
	before := object.get(input.subject.size, resource, 0)
	after := object.get(input.subject.proposed.size, resource, 0)
	_step_exceeds(before, after, factor)
	shown := [library.show(resource, before), library.show(resource, after)]
}

_step_exceeds(before, after, factor) if max([before, after]) > min([before, after]) * factor

data_errors contains msg if {
	fields := {"max_count_change": "number", "max_factor": "number"}
	some msg in library.field_errors("data.autoscaling_step", data.autoscaling_step, fields)
}

data_errors contains $"data.autoscaling_step.{name} must be at least 1" if {
	some name, value in data.autoscaling_step
	is_number(value)
	value < 1
}
