package fakehetzner

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"slipway/internal/config"
)

type location struct {
	ID          int64   `json:"id"`
	Name        string  `json:"name"`
	NetworkZone string  `json:"network_zone"`
	Description string  `json:"description"`
	Country     string  `json:"country"`
	City        string  `json:"city"`
	Latitude    float64 `json:"latitude"`
	Longitude   float64 `json:"longitude"`
}

func locations() []location {
	return []location{
		{ID: 1, Name: "fsn1", NetworkZone: "eu-central"}, {ID: 2, Name: "nbg1", NetworkZone: "eu-central"},
		{ID: 3, Name: "hel1", NetworkZone: "eu-central"}, {ID: 4, Name: "ash", NetworkZone: "us-east"},
	}
}

func findLocation(name string) (location, bool) {
	for _, l := range locations() {
		if l.Name == name || strconv.FormatInt(l.ID, 10) == name {
			return l, true
		}
	}
	return location{}, false
}

type deprecation struct {
	Announced        time.Time `json:"announced"`
	UnavailableAfter time.Time `json:"unavailable_after"`
}

type offer struct {
	ID          int64        `json:"id"`
	Name        string       `json:"name"`
	Available   bool         `json:"available"`
	Deprecation *deprecation `json:"deprecation"`
}

type serverType struct {
	priced
	Description  string  `json:"description"`
	Architecture string  `json:"architecture"`
	Cores        int     `json:"cores"`
	Memory       int     `json:"memory"`
	Disk         int     `json:"disk"`
	CPUType      string  `json:"cpu_type"`
	StorageType  string  `json:"storage_type"`
	Deprecated   bool    `json:"deprecated"`
	Locations    []offer `json:"locations"`
}

// serverTypes has made-up prices. cx22 is withdrawn, cax11 is sold out in nbg1, and only cpx22 is offered in ash.
func serverTypes() []serverType {
	sell := func(id int64, name, architecture string, disk int, monthly float64, where []location) serverType {
		t := serverType{priced: pricedAt(id, name, monthly, where), Architecture: architecture, Cores: disk / 20, Memory: disk / 10, Disk: disk, CPUType: "shared", StorageType: "local"}
		for _, l := range where {
			t.Locations = append(t.Locations, offer{ID: l.ID, Name: l.Name, Available: true})
		}
		return t
	}
	europe := locations()[:3]
	withdrawn, arm := sell(4, "cx22", "x86", 40, 3.5, europe[:1]), sell(5, "cax11", "arm", 40, 4.5, europe)
	withdrawn.Deprecated, withdrawn.Locations[0].Deprecation = true, &deprecation{time.Unix(0, 0).UTC(), time.Unix(1, 0).UTC()}
	arm.Locations[1].Available = false
	return []serverType{sell(1, "cx23", "x86", 40, 4, europe), sell(2, "cx33", "x86", 80, 6.5, europe), sell(3, "cpx22", "x86", 80, 8, locations()), withdrawn, arm}
}

func (t serverType) soldIn(location string) bool {
	return slices.ContainsFunc(t.Locations, func(o offer) bool { return o.Name == location && o.Available && o.Deprecation == nil })
}

type protection struct {
	Delete bool `json:"delete"`
}

// null is a member that the fake never sets.
type null = *struct{}

type image struct {
	ID           int64      `json:"id"`
	Name         *string    `json:"name"`
	Description  string     `json:"description"`
	Type         string     `json:"type"`
	Status       string     `json:"status"`
	Architecture string     `json:"architecture"`
	OSFlavor     string     `json:"os_flavor"`
	DiskSize     int        `json:"disk_size"`
	Labels       labels     `json:"labels"`
	Created      time.Time  `json:"created"`
	Protection   protection `json:"protection"`
	OSVersion    null       `json:"os_version"`
	ImageSize    null       `json:"image_size"`
	BoundTo      null       `json:"bound_to"`
	CreatedFrom  null       `json:"created_from"`
	Deleted      null       `json:"deleted"`
	Deprecated   null       `json:"deprecated"`
}

func systemImages() (images []*image) {
	for _, name := range []string{config.Debian12, config.Debian13, config.Ubuntu2404, config.Rocky9, config.Rocky10} {
		for _, architecture := range []string{"arm", "x86"} {
			flavor, _, _ := strings.Cut(name, "-")
			images = append(images, &image{
				ID: int64(100 + len(images)), Name: &name, Description: name, Type: "system", Status: "available",
				Architecture: architecture, OSFlavor: flavor, DiskSize: 5, Labels: labels{},
			})
		}
	}
	return images
}

// shortName is the label os for a snapshot, which has no name.
func (i *image) shortName() string {
	if i.Name == nil {
		return i.Labels["os"]
	}
	return *i.Name
}

func (f *Fake) routeCatalogue() {
	f.route("GET /v1/locations", func(r *http.Request) reply { return page(f, r, "locations", locations(), nil) })
	f.route("GET /v1/server_types", func(r *http.Request) reply { return page(f, r, "server_types", serverTypes(), nil) })
	f.route("GET /v1/pricing", func(*http.Request) reply { return found(envelope{"pricing": priceList(f.hiddenPrices)}) })
	f.route("GET /v1/images", func(r *http.Request) reply {
		query := r.URL.Query()
		return page(f, r, "images", f.images, func(i *image) bool {
			return allows(query["type"], i.Type) && allows(query["status"], i.Status) && allows(query["architecture"], i.Architecture) &&
				(query["name"] == nil || i.Name != nil && *i.Name == query.Get("name")) && selects(query.Get("label_selector"), i.Labels)
		})
	})
	f.route("GET /v1/images/{id}", func(r *http.Request) reply {
		if i := slices.IndexFunc(f.images, func(i *image) bool { return i.ID == pathID(r) }); i >= 0 {
			return found(envelope{"image": f.images[i]})
		}
		return notFound("image")
	})
}
