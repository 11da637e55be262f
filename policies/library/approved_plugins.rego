# Loads a module or a process only by an approved digest or signer. Built-in strategies pass.
package berth.plugin

import data.berth.library

deny contains msg if {
	data.approved_plugins
	input.runtime != "builtin"
	not input.sha256 in _approved_digests
	not _approved_signer
	msg := $"{input.name} has neither an approved digest nor an approved signer; its digest is {input.sha256}"
}

_approved_digests := {trim_prefix(lower(digest), "sha256:") | some digest in data.approved_plugins.digests}

_approved_signer if {
	input.signer != ""
	input.signer in data.approved_plugins.signers
}

data_errors contains msg if {
	some msg in library.field_errors("data.approved_plugins", data.approved_plugins, {"digests": "array", "signers": "array"})
}

data_errors contains msg if {
	some list in ["digests", "signers"]
	some msg in library.strings_errors($"data.approved_plugins.{list}", data.approved_plugins[list])
}

data_errors contains $"data.approved_plugins.digests: {digest} is not a SHA-256 digest of 64 hex digits" if {
	some digest in data.approved_plugins.digests
	is_string(digest)
	not regex.match(`(?i)^(sha256:)?[0-9a-f]{64}$`, digest)
}
