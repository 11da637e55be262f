package berth.approved_plugins_test

import data.berth.plugin

approved := crypto.sha256("approved")

denials(runtime, digest, signer) := found if {
	found := plugin.deny with input as {"name": "mine", "runtime": runtime, "sha256": digest, "signer": signer}
		with data.approved_plugins as {"digests": [$"sha256:{upper(approved)}"], "signers": ["key", ""]}
}

test_a_digest_or_a_signer_is_enough if {
	denials("wasm", approved, "") == set()
	denials("process", "ab", "key") == set()
}

test_anything_else_is_refused if {
	denials("wasm", "ab", "") == {"mine has neither an approved digest nor an approved signer; its digest is ab"}
	count(denials("process", "ab", "other")) == 1
}

test_built_in_strategies_pass if denials("builtin", "", "") == set()

test_bad_data[name] if {
	some name, setting in {"short digest": {"digests": ["ab"]}, "misspelt": {"signer": []}, "no object": false}
	count(plugin.data_errors) > 0 with data.approved_plugins as setting
}
