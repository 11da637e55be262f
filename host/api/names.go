package api

import (
	"slices"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/host/internal/tree"
	"github.com/berth-scheduler/berth/sdk"
)

// parseWord finds one of a fixed set of words, in any letter case and with _ and - alike.
func parseWord[W ~string](what, text string, words ...W) (W, error) {
	typed := strings.ReplaceAll(strings.TrimSpace(text), "_", "-")
	for _, word := range words {
		if strings.EqualFold(typed, strings.ReplaceAll(string(word), "_", "-")) {
			return word, nil
		}
	}
	known := make([]string, len(words))
	for i, word := range words {
		known[i] = string(word)
	}
	if typed == "" {
		return "", ErrInvalid.Errorf("%s is missing: give one of %s", what, strings.Join(known, ", "))
	}
	return "", ErrInvalid.Errorf("%s", tree.Unknown(what, text, known))
}

// Plural is the kind as commands and URLs name it: hosts, strategies.
func (k Kind) Plural() string {
	word := strings.ToLower(string(k))
	if stem, ok := strings.CutSuffix(word, "y"); ok {
		return stem + "ies"
	}
	return word + "s"
}

// ParseKind reads a kind in any letter case, singular or plural. If any kinds
// are given, it must be among them.
func ParseKind(text string, among ...Kind) (Kind, error) {
	if len(among) == 0 {
		among = append(ObjectKinds(), KindTask, KindToken, KindPolicy)
	}
	kind, err := parseWord("kind", text, among...)
	if err != nil {
		if i := slices.IndexFunc(among, func(k Kind) bool { return strings.EqualFold(text, k.Plural()) }); i >= 0 {
			return among[i], nil
		}
	}
	return kind, err
}

// ParseRole reads the role of a strategy.
func ParseRole(text string) (Role, error) { return parseWord("role", text, sdk.Roles()...) }

// UserRoles lists the roles of users.
func UserRoles() []UserRole { return []UserRole{RoleAdmin, RoleUser, RoleAgent, RoleViewer} }

// ParseUserRole reads the role of a user.
func ParseUserRole(text string) (UserRole, error) { return parseWord("role", text, UserRoles()...) }

// TaskStates lists the states of a task.
func TaskStates() []TaskState {
	return []TaskState{TaskPending, TaskPlaced, TaskStopping, TaskDone, TaskFailed}
}

// ParseTaskState reads the state of a task.
func ParseTaskState(text string) (TaskState, error) { return parseWord("state", text, TaskStates()...) }

// TaskName writes JOB/INDEX.
func TaskName(job string, index int) string { return job + "/" + strconv.Itoa(index) }

// ParseTaskName reads JOB/INDEX.
func ParseTaskName(text string) (job string, index int, err error) {
	job, digits, _ := strings.Cut(text, "/")
	number, err := strconv.ParseUint(digits, 10, 31)
	if err != nil || job == "" {
		return "", 0, ErrInvalid.Errorf("%s is not a task: write JOB/INDEX, such as train/0", tree.Quote(text))
	}
	return job, int(number), nil
}

// Describe names the object for a message: job "train".
func (r Ref) Describe() string {
	if r.Name == "" {
		return strings.ToLower(string(r.Kind))
	}
	return strings.ToLower(string(r.Kind)) + " " + tree.Quote(r.Name)
}

// Matches reports whether each label that the selector names has one of its values.
func (s Selector) Matches(labels Labels) bool {
	for name, values := range s {
		if value, ok := labels[name]; !ok || !slices.Contains(values, value) {
			return false
		}
	}
	return true
}
