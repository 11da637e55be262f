package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/viper"

	"github.com/berth-scheduler/berth/host/manifest"
)

// DefaultListen is where a server listens, and where clients look for one.
const DefaultListen = "127.0.0.1:7420"

// DefaultDataDir is the data folder of a server that is given none.
func DefaultDataDir() string {
	if base := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "berth")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".local", "share", "berth")
	}
	return "/var/lib/berth"
}

// CacheDir is where commands keep compiled modules, or "" if the user has no cache folder.
func CacheDir() string {
	base, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(base, "berth")
}

// Settings gives each setting, by its flag's name, from the command's flags,
// then BERTH_*, then the config file. That is the file given, or else
// BERTH_CONFIG, or else berth/config.yaml in the user's config folder if it exists.
// In the file, _ and - in a setting's name are the same.
func Settings(cmd *cobra.Command, file string) (*viper.Viper, error) {
	settings := viper.New()
	settings.SetEnvPrefix("BERTH")
	settings.SetEnvKeyReplacer(strings.NewReplacer("-", "_"))
	settings.AutomaticEnv()
	if err := settings.BindPFlags(cmd.Flags()); err != nil {
		return nil, err
	}
	file = cmp.Or(file, os.Getenv("BERTH_CONFIG"))
	optional := file == ""
	if optional {
		base, err := os.UserConfigDir()
		if err != nil {
			return settings, nil
		}
		file = filepath.Join(base, "berth", "config.yaml")
	}
	values, err := readSettings(file)
	if optional && errors.Is(err, fs.ErrNotExist) {
		return settings, nil
	} else if err != nil {
		return nil, err
	}
	settings.SetConfigFile(file)
	return settings, settings.MergeConfigMap(values)
}

func readSettings(file string) (map[string]any, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("reading settings: %w", err)
	}
	parsed := viper.New()
	if parsed.SetConfigType("toml"); !strings.EqualFold(filepath.Ext(file), ".toml") {
		if data, err = manifest.JSON(file, data); err != nil || data == nil {
			return nil, err
		}
		parsed.SetConfigType("json")
	}
	if err := parsed.ReadConfig(bytes.NewReader(data)); err != nil {
		return nil, fmt.Errorf("%s: expected settings as name: value: %w", file, err)
	}
	values := map[string]any{}
	for name, value := range parsed.AllSettings() {
		values[strings.ReplaceAll(name, "_", "-")] = value
	}
	return values, nil
}
