package api

// UserRole is what a user may do.
type UserRole string

// The roles of users.
const (
	// RoleAdmin may do anything.
	RoleAdmin UserRole = "admin"
	// RoleUser reads, and changes its own jobs.
	RoleUser UserRole = "user"
	// RoleAgent reads, changes the host of its own name, and reports that host's tasks.
	RoleAgent UserRole = "agent"
	// RoleViewer only reads.
	RoleViewer UserRole = "viewer"
)

// User is who makes a request.
type User struct {
	Name string   `json:"name"`
	Role UserRole `json:"role"`
}

// Token describes a credential.
type Token struct {
	ID      string   `json:"id"`
	User    string   `json:"user"`
	Role    UserRole `json:"role"`
	Created Time     `json:"created"`
	Expires Time     `json:"expires,omitzero"`
	// Secret is returned once, when the token is created.
	Secret string `json:"token,omitempty"`
}

// TokenRequest asks for a token. A zero TTL never expires.
type TokenRequest struct {
	User string   `json:"user"`
	Role UserRole `json:"role"`
	TTL  Duration `json:"ttl,omitzero"`
}
