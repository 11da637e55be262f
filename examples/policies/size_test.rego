package berth.size_test

import data.berth.admission

creating(size) := {"operation": "create", "kind": "Job", "object": {"size": size}}

test_a_whole_gpu_machine_passes if {
	admission.deny == set() with input as creating({"gpu": 8, "cpu": 128, "memory": units.parse("1Ti")})
}

test_a_larger_task_is_refused if {
	admission.deny == {"a task may have at most 8 gpu"} with input as creating({"gpu": 16})
}
