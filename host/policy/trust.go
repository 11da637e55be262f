package policy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/bundle"
)

// DefaultAlgorithm is what OPA signs with unless told otherwise.
const DefaultAlgorithm = "RS256"

const maxSignatureBytes = 4 << 20

// Trust says how the signature that opa build or opa sign made is checked. As in
// OPA, the zero Trust refuses a signed source, which would otherwise pass for verified.
type Trust struct {
	// Key is a PEM public key or certificate, or an HMAC secret. With one, the source must be signed.
	Key []byte
	// Algorithm and Scope are those that it was signed with.
	Algorithm, Scope string
	// SkipVerify ignores any signature, if there is no Key.
	SkipVerify bool
}

func (c *collector) addSignature(name string, r io.Reader) (err error) {
	if c.signature != nil {
		return fmt.Errorf("%s is a second signature", name)
	}
	if c.signature, err = io.ReadAll(io.LimitReader(r, maxSignatureBytes+1)); len(c.signature) > maxSignatureBytes {
		return fmt.Errorf("%s is larger than %d MiB", name, maxSignatureBytes>>20)
	}
	return err
}

func (t Trust) check(source string, c *collector) error {
	switch signed := c.signature != nil; {
	case t.Key == nil && (t.SkipVerify || !signed):
		return nil
	case t.Key == nil:
		return errors.New("they are signed, and there is no key to check them with: give --verification-key FILE or --skip-verify")
	case !signed:
		return errors.New("a key is given, but they are not signed: there is no .signatures.json")
	}
	digests, err := t.signedFiles(source, c.signature)
	if err != nil {
		return fmt.Errorf("the signature does not hold with this key, algorithm and scope: %w", err)
	}
	return compareFiles(c.files, digests)
}

func (t Trust) signedFiles(source string, signature []byte) (map[string]bundle.FileInfo, error) {
	var tokens bundle.SignaturesConfig
	if err := json.Unmarshal(signature, &tokens); err != nil {
		return nil, err
	}
	const keyID = "given"
	key := &bundle.KeyConfig{Key: string(t.Key), Algorithm: strings.ToUpper(cmp.Or(t.Algorithm, DefaultAlgorithm))}
	listed, err := bundle.VerifyBundleSignature(tokens, bundle.NewVerificationConfig(map[string]*bundle.KeyConfig{keyID: key}, keyID, t.Scope, nil))
	// opa sign names a folder's files by the path that it was given.
	folder := entryName(filepath.ToSlash(source)) + "/"
	digests := make(map[string]bundle.FileInfo, len(listed))
	for name, digest := range listed {
		digests[strings.TrimPrefix(entryName(name), folder)] = digest
	}
	return digests, err
}

// compareFiles holds the very bytes that were read against the signature, so that no rule or data is added, changed or dropped.
func compareFiles(files map[string][]byte, digests map[string]bundle.FileInfo) error {
	for _, name := range slices.Sorted(maps.Keys(digests)) {
		if wanted(name) && files[name] == nil {
			return fmt.Errorf("%s was signed, and is missing", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := bundle.VerifyBundleFile(name, *bytes.NewBuffer(files[name]), digests); err != nil {
			return fmt.Errorf("they differ from what was signed: %w", err)
		}
	}
	return nil
}
