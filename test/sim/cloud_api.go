package sim

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"

	"slipway/internal/infra"
	"slipway/internal/infra/cloud"
	"slipway/internal/registry"
)

// ToyCloud is the name of the cloud that package toy adds to slipway. The driver in its table row speaks HTTP to cloudAPI.
const ToyCloud Provider = "acme"

// cloudAPI serves the simulated machines as a small cloud's API would. It implements http.RoundTripper.
//
//	GET    /servers         a list of cloud.Server
//	PUT    /servers/SLOT    takes a LaunchRequest, and returns a cloud.Server that runs
//	DELETE /servers/SLOT    takes a cloud.Machine
//	GET    /resources       the content of each network, firewall and load balancer, by its ID
//	PUT    /resources/ID    takes the content
//	DELETE /resources/ID
type cloudAPI struct{ driver *cloudDriver }

// LaunchRequest is the body that makes a server.
type LaunchRequest struct {
	Machine  cloud.Machine
	UserData []byte
}

func (a *cloudAPI) RoundTrip(request *http.Request) (*http.Response, error) {
	answer, err := a.serve(request)
	if err != nil {
		return nil, err
	}
	recorder := httptest.NewRecorder()
	err = json.NewEncoder(recorder).Encode(answer)
	return recorder.Result(), err
}

func (a *cloudAPI) serve(request *http.Request) (any, error) {
	ctx, body := request.Context(), json.NewDecoder(request.Body)
	collection, id, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, "/"), "/")
	switch request.Method + " " + collection {
	case "GET servers":
		found, err := a.driver.Observe(ctx)
		return found.Inventory().Servers, err
	case "PUT servers":
		var order LaunchRequest
		if err := body.Decode(&order); err != nil {
			return nil, err
		}
		return a.driver.Launch(ctx, &order.Machine, order.UserData)
	case "DELETE servers":
		var machine cloud.Machine
		if err := body.Decode(&machine); err != nil {
			return nil, err
		}
		return nil, a.driver.Remove(ctx, &machine)
	case "GET resources":
		found, err := a.driver.Observe(ctx)
		return found.(*cloudSnapshot).resources, err
	case "PUT resources":
		var content string
		if err := body.Decode(&content); err != nil {
			return nil, err
		}
		return nil, a.driver.setResource(id, content)(ctx)
	case "DELETE resources":
		return nil, a.driver.resourceRemovals(map[string]string{id: ""})[0].Run(ctx)
	}
	return nil, a.driver.unsupported(request.Method + " " + request.URL.Path)
}

// newToyCloud returns the provider that the registry has for the file's cloud.
func (r *run) newToyCloud(c infra.Cluster) infra.Provider {
	api := &cloudAPI{&cloudDriver{run: r, account: cloud.Account{Config: c.Config, UID: c.UID}}}
	return registry.Cloud(c, cloud.Options{Transport: api, Contact: cloudContact{r}})
}
