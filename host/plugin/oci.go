package plugin

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/retry"

	"github.com/berth-scheduler/berth/host/api"
)

const (
	moduleMediaType    = "application/wasm"
	signatureMediaType = "application/vnd.berth.signature.v1"
	pullTimeout        = 2 * time.Minute
)

// pull fetches an artifact's layers. oras checks each against its digest, from the manifest down.
func pull(ctx context.Context, artifact string) (module, signature []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, pullTimeout)
	defer cancel()
	defer func() {
		if err != nil {
			err = fmt.Errorf("oci://%s: %w", artifact, err)
		}
	}()
	repo, err := openRepository(artifact)
	if err != nil {
		return nil, nil, err
	}
	_, text, err := oras.FetchBytes(ctx, repo, repo.Reference.Reference, oras.DefaultFetchBytesOptions)
	if err != nil {
		return nil, nil, err
	}
	var manifest ocispec.Manifest
	if err := json.Unmarshal(text, &manifest); err != nil {
		return nil, nil, api.ErrInvalid.Errorf("the manifest is malformed: %v", err)
	}
	modules := layersOf(manifest, moduleMediaType, ".wasm")
	signatures := layersOf(manifest, signatureMediaType, signatureSuffix)
	if len(modules) != 1 || len(signatures) > 1 {
		return nil, nil, api.ErrInvalid.Errorf("the artifact has %d modules and %d signatures: it needs one layer of type %s, and at most one of type %s",
			len(modules), len(signatures), moduleMediaType, signatureMediaType)
	}
	module, err = pullLayer(ctx, repo, modules[0], maxModuleSize)
	if err == nil && len(signatures) == 1 {
		signature, err = pullLayer(ctx, repo, signatures[0], maxSignatureSize)
	}
	return module, signature, err
}

func openRepository(artifact string) (*remote.Repository, error) {
	repo, err := remote.NewRepository(artifact)
	if err != nil {
		return nil, api.ErrInvalid.Errorf("%v; write oci://REGISTRY/REPOSITORY@sha256:DIGEST", err)
	}
	if repo.Reference.ValidateReferenceAsDigest() != nil {
		return nil, api.ErrInvalid.Errorf("a tag can move, so name the artifact by digest: oci://%s/%s@sha256:DIGEST",
			repo.Reference.Registry, repo.Reference.Repository)
	}
	logins, err := credentials.NewStoreFromDocker(credentials.StoreOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading Docker's credentials: %w", err)
	}
	repo.Client = &auth.Client{Client: retry.DefaultClient, Cache: auth.NewCache(), Credential: credentials.Credential(logins)}
	repo.PlainHTTP = onLoopback(repo.Reference.Registry)
	return repo, nil
}

func onLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// layersOf goes by file name too, since a plain `oras push` gives every layer the same type.
func layersOf(manifest ocispec.Manifest, mediaType, suffix string) []ocispec.Descriptor {
	return slices.DeleteFunc(slices.Clone(manifest.Layers), func(layer ocispec.Descriptor) bool {
		return layer.MediaType != mediaType && !strings.HasSuffix(layer.Annotations[ocispec.AnnotationTitle], suffix)
	})
}

func pullLayer(ctx context.Context, repo *remote.Repository, layer ocispec.Descriptor, limit int64) ([]byte, error) {
	if layer.Size > limit {
		return nil, tooLarge(fmt.Sprintf("layer %q", layer.Digest), limit)
	}
	return content.FetchAll(ctx, repo.Blobs(), layer)
}
