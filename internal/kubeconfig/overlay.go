package kubeconfig

import (
	"encoding/json"
	"errors"
	"slices"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"
)

// object leaves its values undecoded. A round trip through client-go's types would
// fill in defaults on other people's entries, and drop fields from a newer kubectl.
type object map[string]json.RawMessage

// overlay puts the entries and the current context of ours into the kubeconfig in data.
func overlay(data []byte, ours api.Config) ([]byte, error) {
	rendered, err := clientcmd.Write(ours)
	if err != nil {
		return nil, err
	}
	var file, additions object
	if err := errors.Join(yaml.Unmarshal(data, &file), yaml.Unmarshal(rendered, &additions)); err != nil {
		return nil, err
	}
	if len(file) == 0 {
		return rendered, nil
	}
	for _, list := range []string{"clusters", "users", "contexts"} {
		if file[list], err = overlayList(file[list], additions[list]); err != nil {
			return nil, err
		}
	}
	for _, key := range []string{"apiVersion", "kind", "current-context"} {
		file[key] = additions[key]
	}
	return yaml.Marshal(file)
}

func overlayList(list, additions json.RawMessage) (json.RawMessage, error) {
	if len(list) == 0 {
		return additions, nil
	}
	var entries, added []object
	if err := errors.Join(json.Unmarshal(list, &entries), json.Unmarshal(additions, &added)); err != nil {
		return nil, err
	}
	for _, entry := range added {
		sameName := func(other object) bool { return slices.Equal(other["name"], entry["name"]) }
		if i := slices.IndexFunc(entries, sameName); i >= 0 {
			entries[i] = entry
		} else {
			entries = append(entries, entry)
		}
	}
	return json.Marshal(entries)
}
