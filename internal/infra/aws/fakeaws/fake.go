// Package fakeaws is AWS for tests: moto keeps the state, and this proxy adds the strictness that moto lacks.
//
// It checks signatures, limits and the order of deletion, honours client tokens, filters and pages lists itself, makes
// new things show late and states take time, and serves placement groups, the catalogue and prices without moto.
package fakeaws

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/beevik/etree"
	"golang.org/x/time/rate"

	"slipway/internal/infra/cloud/cloudtest"
	"slipway/test/moto"
)

// Region is the only one that the account has enabled. It has the zones a, b and c.
const Region = "eu-west-1"

// The services, as policies name them.
const (
	ec2     = "ec2"
	elb     = "elasticloadbalancing"
	iam     = "iam"
	pricing = "pricing"
)

// Moto is one moto server, which holds any number of accounts.
type Moto struct {
	url      string
	accounts atomic.Int64
}

// Start runs moto until the test ends. Call it outside any synctest bubble.
func Start(t testing.TB) *Moto {
	return &Moto{url: moto.Start(t, "MOTO_EC2_LOAD_DEFAULT_AMIS=false")}
}

// Fake is one account.
type Fake struct {
	t        testing.TB
	settings cloudtest.Settings
	url      string
	account  string
	client   *http.Client

	mu         sync.Mutex
	violations []string
	// permitted is nil where everything is.
	permitted []string
	buckets   map[string]*rate.Limiter
	// memo holds moto's answers to reads until something changes them, since moto is slow.
	memo map[string]answer
	// born says when each thing was made, by ID or name.
	born map[string]time.Time
	// repeats holds each create that AWS answers again in the same way.
	repeats    map[string]repeat
	publicKeys map[string]string
	machines   []*machine
	placements []*etree.Element
	fronts     []*front
	// ghosts are interfaces that linger after their owner.
	ghosts     []ghost
	draining   []drain
	hidePrices bool
}

var _ cloudtest.Fake = (*Fake)(nil)

// New returns an account on a moto of its own. Inside a synctest bubble, use Start outside it and Account.
func New(t testing.TB, settings cloudtest.Settings) *Fake { return Start(t).Account(t, settings) }

// Account returns an empty one.
func (m *Moto) Account(t testing.TB, settings cloudtest.Settings) *Fake {
	return &Fake{
		t: t, settings: settings, url: m.url, account: fmt.Sprint(100000000000 + m.accounts.Add(1)),
		// An idle connection would keep a bubble's clock from moving.
		client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
		memo:   map[string]answer{}, born: map[string]time.Time{}, repeats: map[string]repeat{}, publicKeys: map[string]string{},
		buckets: map[string]*rate.Limiter{"launch": rate.NewLimiter(2, 5), "change": rate.NewLimiter(5, 50), "read": rate.NewLimiter(20, 100)},
	}
}

// Env implements cloudtest.Fake. It also shuts out the user's own AWS settings.
func (f *Fake) Env(url string) map[string]string {
	return map[string]string{
		"AWS_ENDPOINT_URL": url, "AWS_ACCESS_KEY_ID": accessKey, "AWS_SECRET_ACCESS_KEY": secretKey, "AWS_SESSION_TOKEN": "",
		"AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_EC2_METADATA_DISABLED": "true",
	}
}

// Permit denies every action but these, which are named as in a policy. A denial is also a violation.
func (f *Fake) Permit(actions []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.permitted = actions
}

// Changes implements cloudtest.Fake.
func (f *Fake) Changes(r *http.Request) bool { return parse(r).changes() }

// Fail implements cloudtest.Fake.
func (f *Fake) Fail(w http.ResponseWriter, r *http.Request, status int) {
	c := parse(r)
	problem := map[int]*apiError{
		http.StatusTooManyRequests:     throttling(c.service),
		http.StatusInternalServerError: {status, "InternalError", "An internal error has occurred"},
		http.StatusServiceUnavailable:  {status, "ServiceUnavailable", "The service is unavailable"},
	}[status]
	problem.write(w, c.service)
}

// Violations implements cloudtest.Fake.
func (f *Fake) Violations() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.violations)
}

// violate is for a request that no state of the account would make right.
func (f *Fake) violate(c call, code, format string, args ...any) error {
	f.violations = append(f.violations, c.action+": "+fmt.Sprintf(format, args...))
	return refuse(code, format, args...)
}

func (f *Fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	c := parse(r)
	err := f.admit(r, c)
	if err == nil && c.service == pricing {
		f.servePrices(w, c)
		return
	}
	var reply *etree.Element
	if err == nil {
		reply, err = f.handle(c)
	}
	if problem, failed := errors.AsType[*apiError](err); failed {
		problem.write(w, c.service)
		return
	}
	w.Header().Set("Content-Type", "text/xml")
	_, _ = etree.NewDocumentWithRoot(reply.Copy()).WriteTo(w)
	if c.changes() {
		f.sync()
	}
}

func (f *Fake) handle(c call) (*etree.Element, error) {
	if err := f.checkSettled(c); err != nil {
		return nil, err
	}
	switch c.service {
	case ec2:
		return f.handleEC2(c)
	case elb:
		return f.handleELB(c)
	}
	return f.handleIAM(c)
}

func (f *Fake) handleIAM(c call) (*etree.Element, error) {
	if name := c.form.Get("RoleName"); len(name) > 64 {
		return nil, f.violate(c, "ValidationError", "role name %s is longer than 64", name)
	}
	if profile := c.form.Get("InstanceProfileName"); c.action == "RemoveRoleFromInstanceProfile" {
		// moto crashes on a role that the profile does not have.
		if _, hasRole := f.born["profile/"+profile]; !hasRole {
			return nil, &apiError{http.StatusNotFound, "NoSuchEntity", "the role is not in instance profile " + profile}
		}
		delete(f.born, "profile/"+profile)
	}
	reply, err := f.forward(c)
	if err == nil && c.action == "AddRoleToInstanceProfile" {
		f.born["profile/"+c.form.Get("InstanceProfileName")] = time.Now()
	}
	return reply, err
}

// young reports whether fewer than that many delays have passed since the thing was made.
func (f *Fake) young(id string, delays int) bool {
	born, known := f.born[id]
	return known && time.Since(born) < time.Duration(delays)*f.settings.Delay
}

// checkSettled denies knowing of something that has only just been made.
func (f *Fake) checkSettled(c call) error {
	codes := map[string]string{
		"vpc": "InvalidVpcID", "subnet": "InvalidSubnetID", "sg": "InvalidGroup", "igw": "InvalidInternetGatewayID", "rtb": "InvalidRouteTableID", "i": "InvalidInstanceID",
	}
	for key, values := range c.form {
		if kind, _, _ := strings.Cut(values[0], "-"); codes[kind] != "" && f.young(values[0], 1) && !strings.HasPrefix(key, "Filter.") {
			if c.service == elb {
				return refuse(map[bool]string{true: "InvalidSecurityGroup", false: "SubnetNotFound"}[kind == "sg"], "%s does not exist", values[0])
			}
			return refuse(codes[kind]+".NotFound", "%s does not exist", values[0])
		}
	}
	return nil
}
