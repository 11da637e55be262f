package engine

import (
	"cmp"
	"context"
	"fmt"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/engine/access"
	"github.com/berth-scheduler/berth/host/internal/engine/loop"
	"github.com/berth-scheduler/berth/host/internal/engine/state"
	"github.com/berth-scheduler/berth/host/internal/engine/tokens"
)

func (s service) CreateToken(ctx context.Context, req api.TokenRequest) (created api.Token, err error) {
	err = s.control("create tokens", func(r *run) error {
		token, secret, err := tokens.New(req, loop.Now())
		if err != nil {
			return err
		}
		created = token.Token
		created.Secret = secret
		return r.do(ctx, func(st *state.State) error {
			if pool := (api.Ref{Kind: api.KindPool, Name: req.Pool}); req.Pool != "" && st.Core.Lookup(pool) == nil {
				return api.ErrNotFound.Errorf("there is no %s", pool.Describe())
			}
			st.PutToken(token.ID, token, fmt.Sprintf("for the %s %s, by %s", token.Role, token.User, s.user.Name))
			return nil
		})
	})
	if err != nil {
		return api.Token{}, err
	}
	return created, nil
}

func (s service) Tokens(ctx context.Context) ([]api.Token, error) {
	if err := cmp.Or(s.readable(ctx), access.Admin(s.user, "list tokens")); err != nil {
		return nil, err
	}
	return s.tokens.List(), nil
}

func (s service) RevokeToken(ctx context.Context, id string) error {
	return s.control("revoke tokens", func(r *run) error {
		if !s.tokens.Has(id) {
			// The ID is not repeated, in case it is a whole secret.
			return api.ErrNotFound.Errorf("there is no token with that ID: see berth token list")
		}
		return r.do(ctx, func(st *state.State) error {
			st.PutToken(id, nil, "revoked by "+s.user.Name)
			return nil
		})
	})
}
