package berth.release_freeze_test

import data.berth.decision

freeze := {
	"windows": [{"from": "2000-01-03T00:00:00Z", "until": "2000-01-05T01:00:00+01:00"}],
	"weekdays": ["saturday"],
	"time_zone": "Asia/Tokyo",
}

denials(action, now) := found if {
	found := decision.deny with data.release_freeze as freeze with input as {"action": action, "now": now}
}

test_a_window_has_its_start_and_not_its_end if {
	denials("release", "2000-01-02T23:59:59Z") == set()
	denials("release", "2000-01-03T00:00:00Z") == {"no host is released from 2000-01-03T00:00:00Z until 2000-01-05T01:00:00+01:00"}
	denials("release", "2000-01-05T00:00:00Z") == set()
}

test_weekdays_are_in_the_time_zone if {
	denials("release", "2000-01-07T14:59:59Z") == set()
	denials("release", "2000-01-07T15:00:00Z") == {"no host is released on a Saturday"}
}

test_other_actions_pass if denials("kill", "2000-01-04T00:00:00Z") == set()

test_bad_data[name] if {
	some name, setting in {
		"backwards": {"windows": [{"from": "2000-01-02T00:00:00Z", "until": "2000-01-01T00:00:00Z"}]},
		"no time of day": {"windows": [{"from": "2000-01-01", "until": "2000-01-02"}]},
		"no end": {"windows": [{"from": "2000-01-01T00:00:00Z"}]},
		"unknown day": {"weekdays": ["Sat"]},
	}
	count(decision.data_errors) > 0 with data.release_freeze as setting
}

test_times_as_people_write_them[from] if {
	some from in ["2030-01-01 01:00:00Z", "2030-01-01t01:00z", "2030-01-01T03:00:00+0200", "2030-01-01 01:00 UTC"]
	freeze := {"windows": [{"from": from, "until": "2031-01-01T00:00:00Z"}]}
	count(decision.deny) == 0 with data.release_freeze as freeze with input as {"action": "release", "now": "2030-01-01T00:59:59Z"}
	count(decision.deny) == 1 with data.release_freeze as freeze with input as {"action": "release", "now": "2030-01-01T01:00:00Z"}
}
