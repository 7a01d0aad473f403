package commands

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"sigs.k8s.io/yaml"

	"slipway/internal/kubeobj"
)

// objectStore is as much of an API server as add-ons and Helm need for objects that run nothing.
// As on a real one, an apply keeps the fields that another manager has set.
type objectStore struct {
	mu sync.Mutex
	// applied holds, for each object's URL path, what each field manager last sent.
	applied map[string]map[string]kubeobj.Object
}

var storedKinds = map[string][]metav1.APIResource{
	"v1": {
		{Name: "namespaces", Kind: "Namespace"},
		{Name: "configmaps", Kind: "ConfigMap", Namespaced: true},
		{Name: "secrets", Kind: "Secret", Namespaced: true},
	},
	"source.toolkit.fluxcd.io/v1":    {{Name: "gitrepositories", Kind: "GitRepository", Namespaced: true}},
	"kustomize.toolkit.fluxcd.io/v1": {{Name: "kustomizations", Kind: "Kustomization", Namespaced: true}},
}

// startObjectStore returns its URL.
func startObjectStore(t *testing.T) string {
	return serve(t, &objectStore{applied: map[string]map[string]kubeobj.Object{}})
}

func (s *objectStore) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	answer := discoveryAnswer(r.URL.Path)
	if answer == nil {
		answer = s.answer(r)
	}
	if refusal, refused := answer.(*apierrors.StatusError); refused {
		refusal.ErrStatus.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		w.WriteHeader(int(refusal.ErrStatus.Code))
		answer = refusal.ErrStatus
	}
	_ = json.NewEncoder(w).Encode(answer)
}

// discoveryAnswer returns nil for a path that is no part of it.
func discoveryAnswer(urlPath string) any {
	var groups metav1.APIGroupList
	for groupVersion, resources := range storedKinds {
		if urlPath == "/api/"+groupVersion || urlPath == "/apis/"+groupVersion {
			return metav1.APIResourceList{GroupVersion: groupVersion, APIResources: resources}
		}
		if group, version, grouped := strings.Cut(groupVersion, "/"); grouped {
			only := metav1.GroupVersionForDiscovery{GroupVersion: groupVersion, Version: version}
			groups.Groups = append(groups.Groups, metav1.APIGroup{Name: group, Versions: []metav1.GroupVersionForDiscovery{only}})
		}
	}
	switch urlPath {
	case "/version":
		return version.Info{Major: "1", Minor: "34", GitVersion: "v1.34.3"}
	case "/api":
		return metav1.APIVersions{Versions: []string{"v1"}}
	case "/apis":
		return groups
	case "/openapi/v3":
		return json.RawMessage(`{"paths": {}}`)
	}
	return nil
}

func (s *objectStore) answer(r *http.Request) any {
	key := r.URL.Path
	switch {
	case r.Method == http.MethodGet && path.Base(key) == "secrets":
		return s.listSecrets(key, r.URL.Query().Get("labelSelector"))
	case r.Method != http.MethodGet && r.Method != http.MethodDelete:
		return s.write(r)
	case s.applied[key] == nil:
		return apierrors.NewNotFound(schema.GroupResource{Resource: path.Base(path.Dir(key))}, path.Base(key))
	case r.Method == http.MethodDelete:
		defer delete(s.applied, key)
	}
	return liveObject(s.applied[key])
}

func (s *objectStore) listSecrets(collection, selector string) any {
	wanted, err := labels.Parse(selector)
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion("v1")
	list.SetKind("SecretList")
	for key, managers := range s.applied {
		if object := liveObject(managers); path.Dir(key) == collection && wanted.Matches(labels.Set(object.GetLabels())) {
			list.Items = append(list.Items, *object)
		}
	}
	return list
}

func (s *objectStore) write(r *http.Request) any {
	sent := &unstructured.Unstructured{}
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = yaml.Unmarshal(body, &sent.Object)
	}
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	key, manager := r.URL.Path, r.URL.Query().Get("fieldManager")
	if r.Method == http.MethodPost {
		key += "/" + sent.GetName()
	}
	managers := map[string]kubeobj.Object{}
	if r.Method == http.MethodPatch {
		maps.Copy(managers, s.applied[key])
	}
	managers[manager] = sent
	if !r.URL.Query().Has("dryRun") {
		s.applied[key] = managers
	}
	return liveObject(managers)
}

func liveObject(managers map[string]kubeobj.Object) kubeobj.Object {
	whole := &unstructured.Unstructured{Object: map[string]any{}}
	for _, manager := range slices.Sorted(maps.Keys(managers)) {
		overlay(whole.Object, managers[manager].DeepCopy().Object)
	}
	return whole
}

func overlay(below, above map[string]any) {
	for key, value := range above {
		lower, lowerIsMap := below[key].(map[string]any)
		upper, upperIsMap := value.(map[string]any)
		if lowerIsMap && upperIsMap {
			overlay(lower, upper)
		} else {
			below[key] = value
		}
	}
}
