package proc

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"
	"time"
)

// tick is the unit of times in /proc, on every architecture that Go supports.
const tick = 10 * time.Millisecond

// List returns the processes that the caller may see. It reads /proc itself
// because gopsutil gives neither sessions nor the time of reaped children.
func List() ([]Process, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var table []Process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, ok := read(pid); ok {
				table = append(table, p)
			}
		}
	}
	return table, nil
}

func read(pid int) (p Process, exists bool) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The second field is the name, which may itself hold spaces and brackets.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if err != nil || len(fields) < 22 {
		return p, false
	}
	// field counts as proc_pid_stat(5) does.
	field := func(number int) int {
		n, _ := strconv.Atoi(fields[number-3])
		return n
	}
	return Process{
		PID: pid, Parent: field(4), Group: field(5), Session: field(6), Zombie: fields[0] == "Z",
		CPU:    time.Duration(field(14)+field(15)+field(16)+field(17)) * tick,
		Memory: int64(field(24)) * int64(os.Getpagesize()),
	}, true
}

// Boot names the stretch of time and the namespace within which a pid has its meaning.
func Boot() (string, error) {
	id, idErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, namespaceErr := os.Readlink("/proc/self/ns/pid")
	return strings.TrimSpace(string(id)) + " " + namespace, errors.Join(idErr, namespaceErr)
}
