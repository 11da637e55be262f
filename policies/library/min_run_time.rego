# Lets a task run for a while before it may be killed or moved.
package berth.decision

import data.berth.library

deny contains $"a task runs for at least {data.min_run_time} before it is stopped" if {
	least := _min_run_time_ns
	input.action in {"kill", "move"}
	time.parse_rfc3339_ns(input.now) - time.parse_rfc3339_ns(input.subject.started) < least
}

_min_run_time_ns := library.nanoseconds(data.min_run_time)

data_errors contains $"data.min_run_time: {json.marshal(value)} is not a duration such as 90s, 10m or 1h30m" if {
	value := data.min_run_time
	not _min_run_time_ns
}
