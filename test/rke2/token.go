//go:build linux

package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"

	"k8s.io/client-go/util/cert"
)

var bootstrapToken = regexp.MustCompile(`^[a-z0-9]{6}\.[a-z0-9]{16}$`)

// token is PASSWORD, K10HASH::USER:PASSWORD or K10HASH::ID.SECRET.
type token struct {
	caHash, user, password string
	bootstrap              bool
}

// parseToken takes a short token to be the given user's.
func parseToken(text, user string) (token, error) {
	t := token{user: user, password: text}
	if rest, full := strings.CutPrefix(text, "K10"); full {
		var ok bool
		if t.caHash, t.password, ok = strings.Cut(rest, "::"); !ok || len(t.caHash) != 2*sha256.Size {
			return t, reject("invalid token CA hash length")
		}
		if !bootstrapToken.MatchString(t.password) {
			if t.user, t.password, ok = strings.Cut(t.password, ":"); !ok {
				return t, reject("invalid token format")
			}
			return t, nil
		}
	}
	t.bootstrap = bootstrapToken.MatchString(t.password)
	return t, nil
}

// passwordOf strips a token's prefix only if it names that user.
func passwordOf(text, user string) string {
	if t, err := parseToken(text, user); err == nil && t.user == user {
		return t.password
	}
	return text
}

func (t token) trusts(ca []byte) error {
	if hash := caHash(ca); t.caHash != "" && t.caHash != hash {
		return reject("token CA hash does not match the Cluster CA certificate hash: %s != %s", t.caHash, hash)
	}
	return nil
}

// caHash covers the file of a lone CA, and the root of a chain.
func caHash(ca []byte) string {
	if chain, _ := cert.ParseCertsPEM(ca); len(chain) > 1 {
		for _, c := range chain {
			if bytes.Equal(c.RawIssuer, c.RawSubject) {
				return digest(c.Raw)
			}
		}
	}
	return digest(ca)
}

func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// passwords are those of the users server and node.
type passwords struct{ server, node string }

func (c config) passwords() passwords {
	text := c.get("token")
	if text == "" {
		text = strings.TrimSpace(string(read(serverDir + "/token")))
	}
	p := passwords{server: passwordOf(text, "server")}
	if p.node = passwordOf(c.get("agent-token"), "node"); p.node == "" {
		p.node = p.server
	}
	return p
}

func (p passwords) admitsServer(user, password string) bool {
	return user == "server" && password == p.server
}

func (p passwords) admitsAgent(user, password string) bool {
	return user == "node" && password == p.node || p.admitsServer(user, password)
}

func (p passwords) file() []byte {
	return []byte(p.node + ",node,node,rke2:agent\n" + p.server + ",server,server,rke2:server\n")
}
