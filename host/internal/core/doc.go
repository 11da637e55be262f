// Package core is Berth's state machine. Commands and the time go in; changes
// and events come out. It has one writer and no I/O, clock or randomness, so
// given the same answers from strategies and policies it decides the same in a
// server and in a simulation.
//
// # One turn
//
// A command ([Core.Put], [Core.Delete], [Core.EndTask] and the like) changes objects, notes
// what that unsettles, and ends with a review, which brings claims, warnings and kills into
// line. [Core.Advance] rings the alarms that are due. [Core.Step] serves each pool: it places
// or preempts for the first in the queue and, when nothing can be placed, repairs, balances,
// holds hosts and buys. [Core.Flush] hands over the changed records, from which [New]
// rebuilds everything else. Start with core.go, and then place.go.
//
// # Where things are
//
// A file with a suffix, such as job_rollout.go, is a part of what its prefix names.
//
//	core, clock, review      commands and Step, alarms, and the review
//	journal, flush, restore  what has changed, its records, and the way back
//	pool, host, job, task    the objects and their lives
//	queue, line, wake, sieve who waits, and who is worth another try
//	place, finder, spread    finding free room
//	hold                     keeping hosts for a job that starves
//	preempt, victims         making room; outlook and atlas rank the hosts for it
//	judges                   the kill order, the priority agent and the decision gate
//	reservation              following a pool's plan
//	app                      reserves, caps, packages and domains
//	repair, balance, move    moving tasks that run
//	provision                buying hosts and giving them back
//	autoscale                sizing jobs
//	driver                   mirroring another system, such as Kubernetes
//	explain                  why a task is where it is, or waits
//
// What needs none of these objects is in packages of its own: placement (the fit check and the
// search for a host), the planners reservation, provision and autoscale, and agenda.
//
// # Words
//
//	line      waiting jobs that are alike, so that one failed try parks them all
//	gain      a host that may now take what it could not, which wakes lines
//	hold      hosts that take no other long work until a starving job fits
//	raid      one try at preemption; its bid is the job's right to displace others
//	claim     room kept for a waiting task while its victims leave
//	stop      a task's order to leave; a revocable one may still be reprieved
//	remnant   room in which a deleted or moved task's process may still run
//	follower  the jobs that draw on one reservation
//	shift     moves on trial; a detour is a chain of them that a search has found
//	lease     a host as its provider knows it
package core
