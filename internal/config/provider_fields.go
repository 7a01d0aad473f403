package config

import (
	"reflect"
	"slices"
	"strings"
)

// These read the fields of Provider by reflection, as the schema does, so that a field is all the listing that a cloud needs.

// providerKeys returns the key of each field of Provider, in order.
func providerKeys() []string {
	var keys []string
	for field := range reflect.TypeFor[Provider]().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		keys = append(keys, key)
	}
	return keys
}

// Name returns the provider's key in the file, or "" if there is none.
func (p Provider) Name() string {
	names := p.names()
	if len(names) == 0 {
		return ""
	}
	return names[0]
}

// names returns the keys of the fields that are set. A valid file has one.
func (p Provider) names() []string {
	var names []string
	fields := reflect.ValueOf(p)
	for i, key := range providerKeys() {
		if !fields.Field(i).IsNil() {
			names = append(names, key)
		}
	}
	return names
}

// Cloud returns the shared keys of the cloud that the file names, or nil.
func (p Provider) Cloud() *Cloud {
	settings := p.cloudSettings()
	if settings == nil {
		return nil
	}
	return settings.shared()
}

// cloudSettings returns the struct of the cloud that the file names, or nil.
func (p Provider) cloudSettings() cloudSettings {
	for _, value := range reflect.ValueOf(p).Fields() {
		settings, isCloud := value.Interface().(cloudSettings)
		if isCloud && !value.IsNil() {
			return settings
		}
	}
	return nil
}

// Clone returns a copy whose cloud's fields can be assigned without changing p. Their maps and slices are still shared.
func (p Provider) Clone() Provider {
	for _, value := range reflect.ValueOf(&p).Elem().Fields() {
		_, isCloud := value.Interface().(cloudSettings)
		if isCloud && !value.IsNil() {
			copied := reflect.New(value.Type().Elem())
			copied.Elem().Set(value.Elem())
			value.Set(copied)
		}
	}
	return p
}

// cloudKeys returns the keys of all the clouds, in the order of their fields.
func cloudKeys() []string {
	return slices.DeleteFunc(providerKeys(), func(key string) bool {
		_, isCloud := traitsOfCloud(key)
		return !isCloud
	})
}

// traitsOfCloud returns the traits of the cloud that has the key, or false if none has.
func traitsOfCloud(key string) (cloudTraits, bool) {
	i := slices.Index(providerKeys(), key)
	if i < 0 {
		return cloudTraits{}, false
	}
	empty := reflect.New(reflect.TypeFor[Provider]().Field(i).Type.Elem())
	settings, isCloud := empty.Interface().(cloudSettings)
	if !isCloud {
		return cloudTraits{}, false
	}
	return settings.traits(), true
}

// listClouds names them all for a message, as in "hetzner, linode or aws".
func listClouds(conjunction string) string {
	keys := cloudKeys()
	last := len(keys) - 1
	return strings.Join(keys[:last], ", ") + " " + conjunction + " " + keys[last]
}
