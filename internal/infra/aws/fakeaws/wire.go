package fakeaws

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/beevik/etree"
)

// call is a request. Pricing's has a JSON body, and every other a form.
type call struct {
	service, region, action string
	form                    url.Values
	body                    []byte
}

// parse leaves the body readable.
func parse(r *http.Request) (c call) {
	if r.Body != nil {
		c.body, _ = io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(c.body))
	}
	if scope := strings.Split(authorization(r, "Credential"), "/"); len(scope) == 5 {
		c.region, c.service = scope[2], scope[3]
	}
	if _, c.action, _ = strings.Cut(r.Header.Get("X-Amz-Target"), "."); c.action == "" {
		c.form, _ = url.ParseQuery(string(c.body))
		c.action = c.form.Get("Action")
	}
	return c
}

// request takes the parameters as names and values in turn.
func request(service, action string, parameters ...string) call {
	version := map[string]string{ec2: "2016-11-15", elb: "2015-12-01", iam: "2010-05-08"}[service]
	c := call{service: service, action: action, form: url.Values{"Action": {action}, "Version": {version}}}
	for i := 0; i < len(parameters); i += 2 {
		c.form.Set(parameters[i], parameters[i+1])
	}
	return c
}

func (c call) changes() bool {
	return !strings.HasPrefix(c.action, "Describe") && !strings.HasPrefix(c.action, "Get") && !strings.HasPrefix(c.action, "List")
}

// list returns the values of a numbered parameter, such as "InstanceId.%d".
func (c call) list(pattern string) (values []string) {
	for n := 1; c.form.Has(fmt.Sprintf(pattern, n)); n++ {
		values = append(values, c.form.Get(fmt.Sprintf(pattern, n)))
	}
	return values
}

type apiError struct {
	status        int
	code, message string
}

func (e *apiError) Error() string { return e.code + ": " + e.message }

func refuse(code, format string, args ...any) error {
	return &apiError{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

// throttling is never a 429 in these services.
func throttling(service string) *apiError {
	if service == ec2 {
		return &apiError{http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded."}
	}
	return &apiError{http.StatusBadRequest, map[bool]string{true: "ThrottlingException", false: "Throttling"}[service == pricing], "Rate exceeded"}
}

func (e *apiError) write(w http.ResponseWriter, service string) {
	w.WriteHeader(e.status)
	if service == pricing {
		_ = json.NewEncoder(w).Encode(map[string]string{"__type": e.code, "Message": e.message})
		return
	}
	reply := element("ErrorResponse", "Error/Code", e.code, "Error/Message", e.message)
	if service == ec2 {
		reply = element("Response", "Errors/Error/Code", e.code, "Errors/Error/Message", e.message)
	}
	_, _ = etree.NewDocumentWithRoot(reply).WriteTo(w)
}

type answer struct {
	reply *etree.Element
	err   error
}

// forward asks moto. A read is answered with the same elements until something changes them.
func (f *Fake) forward(c call) (*etree.Element, error) {
	key := c.service + " " + c.action + " " + c.form.Encode()
	known, found := f.memo[key]
	if !found {
		known.reply, known.err = f.send(c)
	}
	if c.changes() {
		f.forget(c)
	} else {
		f.memo[key] = known
	}
	return known.reply, known.err
}

func (f *Fake) send(c call) (*etree.Element, error) {
	r, _ := http.NewRequest(http.MethodPost, f.url, strings.NewReader(c.form.Encode()))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	r.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=proxy/20000101/"+Region+"/"+c.service+"/aws4_request, SignedHeaders=host, Signature=0")
	r.Header.Set("X-Moto-Account-Id", f.account)
	response, err := f.client.Do(r)
	if err != nil {
		return nil, f.violate(c, "MotoFailed", "%v", err)
	}
	defer response.Body.Close() //nolint:errcheck // It is only read.
	document := etree.NewDocument()
	if _, err := document.ReadFrom(response.Body); err != nil || document.Root() == nil || response.StatusCode >= 500 {
		return nil, f.violate(c, "MotoFailed", "moto answered %s to %s", response.Status, c.form.Encode())
	}
	if root := document.Root(); response.StatusCode != http.StatusOK {
		return nil, &apiError{response.StatusCode, text(root, ".//Code"), text(root, ".//Message")}
	}
	return document.Root(), nil
}

// must is for the fake's own requests.
func (f *Fake) must(service, action string, parameters ...string) *etree.Element {
	reply, err := f.forward(request(service, action, parameters...))
	if err != nil {
		f.t.Errorf("fakeaws: %s: %v", action, err)
	}
	return cmp.Or(reply, element("Failed"))
}

// element takes paths and their texts in turn.
func element(name string, fields ...string) *etree.Element {
	e := etree.NewElement(name)
	for i := 0; i < len(fields); i += 2 {
		set(e, fields[i], fields[i+1])
	}
	return e
}

// reach returns the element at the path, which it makes if need be.
func reach(e *etree.Element, path string) *etree.Element {
	for name := range strings.SplitSeq(path, "/") {
		if child := e.SelectElement(name); child != nil {
			e = child
		} else {
			e = e.CreateElement(name)
		}
	}
	return e
}

func set(e *etree.Element, path, value string) {
	field := reach(e, path)
	field.Child = nil
	field.SetText(value)
}

func unset(e *etree.Element, path string) {
	for _, field := range e.FindElements(path) {
		field.Parent().RemoveChild(field)
	}
}

func texts(e *etree.Element, path string) (values []string) {
	if e != nil {
		for _, field := range e.FindElements(path) {
			values = append(values, field.Text())
		}
	}
	return values
}

func text(e *etree.Element, path string) string { return cmp.Or(texts(e, path)...) }

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}
