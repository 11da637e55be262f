package api

import "maps"

// The labels that say what disk a bought host has.
const (
	DiskSpeedLabel   = "disk_speed"
	StorageTypeLabel = "storage_type"
)

// HostLabels returns the labels of a normalized flavor's hosts, by which a job's selector chooses among flavors.
func (f *Flavor) HostLabels() Labels {
	labels := Labels{FlavorLabel: f.Name, DiskSpeedLabel: string(f.DiskSpeed), StorageTypeLabel: string(f.StorageType)}
	maps.Copy(labels, f.Labels)
	return labels
}
