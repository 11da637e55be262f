package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cast"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
)

const configurable = "configurable"

var (
	clientSettings = []string{"server", "token", "token-file", "ca-file"}
	// typedOnly are flags that are no settings.
	typedOnly = []string{"help", "config", "kill-tasks", "check", "new-admin-token", "dry-run", "offline"}
)

// Configurable marks a command whose flags are settings. All such commands may share one config file.
func Configurable(cmd *cobra.Command) *cobra.Command {
	cmd.Annotations = map[string]string{configurable: "true"}
	return cmd
}

func settingsOf(cmd *cobra.Command) (flags []*pflag.Flag) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(typedOnly, flag.Name) {
			flags = append(flags, flag)
		}
	})
	return flags
}

// FillFlags gives each flag that was not typed its value from the environment
// or the config file, so that one parser checks a setting wherever it comes from.
func FillFlags(cmd *cobra.Command, found *viper.Viper) error {
	if err := checkKeys(cmd.Root(), found); err != nil {
		return err
	}
	for _, flag := range settingsOf(cmd) {
		// Locate reads the client's settings.
		if flag.Changed || !found.IsSet(flag.Name) || slices.Contains(clientSettings, flag.Name) {
			continue
		}
		source := "BERTH_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if os.Getenv(source) == "" {
			source = found.ConfigFileUsed() + ": " + flag.Name
		}
		if err := set(flag, found.Get(flag.Name)); err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
	}
	return nil
}

func checkKeys(root *cobra.Command, found *viper.Viper) error {
	known := slices.Clone(clientSettings)
	for _, cmd := range root.Commands() {
		if cmd.Annotations[configurable] == "" {
			continue
		}
		for _, flag := range settingsOf(cmd) {
			known = append(known, flag.Name)
		}
	}
	for _, key := range slices.Sorted(slices.Values(found.AllKeys())) {
		if name, _, _ := strings.Cut(key, "."); found.InConfig(key) && !slices.Contains(known, name) {
			return fmt.Errorf("%s: unknown setting %q; did you mean %s?", found.ConfigFileUsed(), key, nearest(key, known))
		}
	}
	return nil
}

func set(flag *pflag.Flag, value any) error {
	values := []any{value}
	if _, repeats := flag.Value.(pflag.SliceValue); repeats {
		values = each(value)
	}
	for _, value := range values {
		text, err := cast.ToStringE(value)
		if err != nil {
			return errors.New("expected one value, found a list or a map")
		}
		if err := flag.Value.Set(strings.TrimSpace(text)); errors.Is(err, strconv.ErrSyntax) {
			return fmt.Errorf("%q is not true or false", text)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// each reads a repeatable setting: a list, a map for NAME=VALUE, or text with commas.
func each(value any) (values []any) {
	switch value := value.(type) {
	case []any:
		return value
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			values = append(values, fmt.Sprintf("%s=%v", name, value[name]))
		}
	default:
		for part := range strings.SplitSeq(fmt.Sprint(value), ",") {
			values = append(values, part)
		}
	}
	return values
}

func nearest(name string, known []string) string {
	return slices.MinFunc(known, func(a, b string) int {
		return levenshtein.ComputeDistance(name, a) - levenshtein.ComputeDistance(name, b)
	})
}
