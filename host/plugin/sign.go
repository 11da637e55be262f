package plugin

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"

	"github.com/berth-scheduler/berth/host/internal/signing"
)

// Signed is what Sign did.
type Signed struct {
	// File holds the signature.
	File string
	// Signer is the key's name, as the plugin gate sees it.
	Signer string
	// NewKey is set if the key was made for this signature.
	NewKey bool
}

// Sign writes the signature of a module or executable beside it. It makes the
// key if keyFile does not exist.
func Sign(path, keyFile string) (Signed, error) {
	digest, err := Digest(path)
	if err != nil {
		return Signed{}, err
	}
	key, created, err := signing.OpenKey(keyFile)
	if err != nil {
		return Signed{}, err
	}
	signature := signing.Sign(key, digest)
	signed := Signed{File: path + signatureSuffix, NewKey: created}
	if signed.Signer, err = signing.Verify(digest, signature); err != nil {
		return Signed{}, err
	}
	return signed, os.WriteFile(signed.File, []byte(signature+"\n"), 0o644)
}

// Digest returns the SHA-256 of a file, in hex.
func Digest(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}
