package berth.tenant_isolation_test

import data.berth.placement

denials(owner, labels, exclusive) := found if {
	found := placement.deny with input as {"job": {"owner": owner}, "host": {"labels": labels}}
		with data.tenant_isolation as {"host_label": "tenant", "tenants": {"red": ["ann"]}, "exclusive": exclusive}
}

test_a_listed_tenant_has_only_its_members if {
	denials("ann", {"tenant": "red"}, false) == set()
	denials("bob", {"tenant": "red"}, false) == {"the host is kept for tenant red"}
	count(denials("red", {"tenant": "red"}, false)) == 1
}

test_any_other_tenant_is_the_owner_of_that_name if {
	denials("bob", {"tenant": "bob"}, false) == set()
	count(denials("ann", {"tenant": "bob"}, false)) == 1
}

test_an_unlabelled_host_is_shared_unless_exclusive if {
	denials("ann", {}, false) == set()
	denials("ann", {}, true) == {"jobs run only on their own tenant's hosts"}
}

test_bad_data if {
	"data.tenant_isolation.host_label is missing" in placement.data_errors with data.tenant_isolation as {"exclusive": true}
}
