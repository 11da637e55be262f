package policycmd

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/cmd/berth/internal/cli"
	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/policy"
)

// source reads policies as the flags about signatures say. They have OPA's names.
type source struct {
	cmd     *cobra.Command
	keyFile string
	trust   policy.Trust
}

func sourceFlags(cmd *cobra.Command) *source {
	s, flags := &source{cmd: cmd}, cmd.Flags()
	flags.StringVar(&s.keyFile, "verification-key", "", "require a signature by the PEM public key or HMAC secret in this `file`")
	flags.StringVar(&s.trust.Algorithm, "signing-alg", policy.DefaultAlgorithm, "the `algorithm` of that signature")
	flags.StringVar(&s.trust.Scope, "scope", "", "the `scope` of that signature, if it has one")
	flags.BoolVar(&s.trust.SkipVerify, "skip-verify", false, "take a signed bundle without checking its signature")
	return s
}

func (s *source) read(path string) (_ api.PolicySet, err error) {
	// A key that is given empty, as by an unset variable, must not turn the check off.
	switch given := s.cmd.Flags().Changed; {
	case given("verification-key") && s.trust.SkipVerify:
		return api.PolicySet{}, cli.Usagef("give --verification-key or --skip-verify, not both")
	case given("verification-key"):
		if s.trust.Key, err = os.ReadFile(s.keyFile); err != nil {
			return api.PolicySet{}, fmt.Errorf("--verification-key: %w", err)
		}
	case given("signing-alg"), given("scope"):
		return api.PolicySet{}, cli.Usagef("--signing-alg and --scope need --verification-key")
	}
	return s.trust.Read(path)
}
