# Gives no host back between two moments, or on some days of the week.
package berth.decision

import data.berth.library

deny contains $"no host is released from {window.from} until {window.until}" if {
	some window in _freeze_windows
	input.action == "release"
	now := time.parse_rfc3339_ns(input.now)
	window.start <= now
	now < window.end
}

deny contains $"no host is released on a {today}" if {
	some day in data.release_freeze.weekdays
	input.action == "release"
	today := _freeze_weekday(time.parse_rfc3339_ns(input.now))
	lower(today) == lower(day)
}

_freeze_weekday(moment) := time.weekday([moment, object.get(data.release_freeze, "time_zone", "UTC")])

_freeze_windows := [window |
	some given in data.release_freeze.windows
	window := object.union(given, {"start": _freeze_moment(given.from), "end": _freeze_moment(given.until)})
] if data.release_freeze.windows

# RFC 3339, but a space may stand for the T, and the seconds and the offset's colon may be left out.
_freeze_moment(text) := time.parse_rfc3339_ns($"{parts[1]}T{parts[2]}{seconds}{zone}") if {
	is_string(text)
	pattern := `^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(:\d\d(?:\.\d+)?)? ?(Z|UTC|[+-]\d\d:?\d\d)$`
	parts := regex.find_all_string_submatch_n(pattern, upper(text), 1)[0]
	seconds := max({parts[3], ":00"})
	zone := regex.replace(replace(parts[4], "UTC", "Z"), `(\d\d)(\d\d)`, "$1:$2")
}

_freeze_window_is_valid(window) if _freeze_moment(window.from) < _freeze_moment(window.until)

data_errors contains msg if {
	fields := {"windows": "array", "weekdays": "array", "time_zone": "string"}
	some msg in library.field_errors("data.release_freeze", data.release_freeze, fields)
}

data_errors contains msg if {
	some i, window in data.release_freeze.windows
	some msg in library.field_errors($"data.release_freeze.windows[{i}]", window, {"from": "string", "until": "string"})
}

data_errors contains $"data.release_freeze.windows[{i}] needs from and a later until, each like 2030-12-24T00:00:00Z" if {
	some i, window in data.release_freeze.windows
	not _freeze_window_is_valid(window)
}

data_errors contains $"data.release_freeze.weekdays: {day} is not the name of a day, such as Friday" if {
	some day in data.release_freeze.weekdays
	not regex.match(`(?i)^(mon|tues|wednes|thurs|fri|satur|sun)day$`, $"{day}")
}

# In Berth an unknown zone is an error here, which refuses the set as well.
data_errors contains "data.release_freeze.time_zone is not a time zone such as Europe/Paris" if {
	is_string(data.release_freeze.time_zone)
	not _freeze_weekday(0)
}
