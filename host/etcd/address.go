package etcd

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

const (
	defaultPort   = "2379"
	defaultPrefix = "/berth"
	exampleURL    = "etcd://10.0.0.1:2379,10.0.0.2:2379,10.0.0.3:2379/berth"
)

// No part of a prefix starts with a dot and all of Berth's keys do, so a prefix may lie under another.
var validPrefix = regexp.MustCompile(`^(/[\w-][\w.-]*)+$`)

// address is a parsed Options.URL.
type address struct {
	scheme  string
	members []string
	prefix  string
	secure  bool
}

func parseAddress(text string, hasTLSFiles bool) (address, error) {
	if strings.Contains(text, "@") {
		return address{}, errors.New("the store's URL must hold no credentials: give --etcd-user and --etcd-password-file")
	}
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), "://")
	members, prefix, _ := strings.Cut(rest, "/")
	a := address{scheme: strings.ToLower(scheme), prefix: cmp.Or(strings.TrimRight("/"+prefix, "/"), defaultPrefix)}
	if !validPrefix.MatchString(a.prefix) {
		return a, fmt.Errorf("store %q: a prefix has only letters, digits and _-./, and the scheme is written once, as in %s", text, exampleURL)
	}
	local := true
	for member := range strings.SplitSeq(members, ",") {
		host, port, ok := splitMember(strings.TrimSpace(member))
		if !ok {
			return a, fmt.Errorf("store %q is not a URL such as %s", text, exampleURL)
		}
		a.members = append(a.members, net.JoinHostPort(host, port))
		local = local && (strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback())
	}
	switch a.scheme {
	case "etcd":
		a.secure = hasTLSFiles || !local
	case "etcd+https":
		a.secure = true
	case "etcd+http":
		if hasTLSFiles {
			return a, fmt.Errorf("store %q is without TLS, yet files for TLS are given", text)
		}
	default:
		return a, fmt.Errorf("store %q must start with etcd://, etcd+https:// or etcd+http://", text)
	}
	return a, nil
}

func splitMember(member string) (host, port string, ok bool) {
	parsed, err := url.Parse("//" + member)
	if err != nil || parsed.Host != member || parsed.Hostname() == "" {
		return "", "", false
	}
	port = cmp.Or(parsed.Port(), defaultPort)
	number, err := strconv.ParseUint(port, 10, 16)
	return parsed.Hostname(), port, err == nil && number > 0
}

func (a address) endpoints() (urls []string) {
	scheme := "http://"
	if a.secure {
		scheme = "https://"
	}
	for _, member := range a.members {
		urls = append(urls, scheme+member)
	}
	return urls
}

func (a address) String() string { return a.scheme + "://" + strings.Join(a.members, ",") + a.prefix }
