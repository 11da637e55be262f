# Keeps a host that is labelled with a tenant for that tenant's jobs.
#
# The messages name neither job nor host. A verdict is cached by what the rules
# read, so all of a tenant's hosts share one.
package berth.placement

import data.berth.library

deny contains $"the host is kept for tenant {tenant}" if {
	label := data.tenant_isolation.host_label
	tenant := input.host.labels[label]
	not _tenant_member(tenant, input.job.owner)
}

deny contains "jobs run only on their own tenant's hosts" if {
	data.tenant_isolation.exclusive
	label := data.tenant_isolation.host_label
	not input.host.labels[label]
}

_tenant_member(tenant, owner) if {
	members := data.tenant_isolation.tenants[tenant]
	owner in members
}

_tenant_member(tenant, owner) if {
	not data.tenant_isolation.tenants[tenant]
	tenant == owner
}

data_errors contains msg if {
	fields := {"host_label": "string", "tenants": "object", "exclusive": "boolean"}
	some msg in library.field_errors("data.tenant_isolation", data.tenant_isolation, fields)
}

data_errors contains "data.tenant_isolation.host_label is missing" if {
	is_object(data.tenant_isolation)
	object.get(data.tenant_isolation, "host_label", "") == ""
}

data_errors contains msg if {
	some tenant, members in data.tenant_isolation.tenants
	some msg in library.strings_errors($"data.tenant_isolation.tenants.{tenant}", members)
}
