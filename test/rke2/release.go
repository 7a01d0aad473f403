//go:build linux

package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

const configMapsPath = "/api/v1/namespaces/kube-system/configmaps"

// release plays Helm and the script that runs it. Every chart holds one ConfigMap, NAME-config, whose labels are the
// value podLabels. So a test can give a value that the API refuses, and see whether the chart was uninstalled.
type release struct {
	api  client
	name string
}

// revisions returns Helm's records, oldest first.
func (r release) revisions(ctx context.Context) ([]corev1.Secret, error) {
	var list corev1.SecretList
	err := r.api.get(ctx, secretsPath+"?labelSelector=owner%3Dhelm,name%3D"+r.name, &list)
	slices.SortFunc(list.Items, func(a, b corev1.Secret) int { return revisionOf(a) - revisionOf(b) })
	return list.Items, err
}

func revisionOf(record corev1.Secret) int {
	number, _ := strconv.Atoi(record.Labels["version"])
	return number
}

func (r release) installOnce(ctx context.Context) error {
	revisions, err := r.revisions(ctx)
	if err != nil || len(revisions) > 0 {
		return err
	}
	return r.revise(ctx, 1, "")
}

// attempt is one run of the Job's container. It returns the log and the exit code.
func (r release) attempt(ctx context.Context, policy, values string) (log, code string) {
	revisions, err := r.revisions(ctx)
	next, failed := 1, false
	if len(revisions) > 0 {
		last := revisions[len(revisions)-1]
		next, failed = revisionOf(last)+1, last.Labels["status"] == "failed"
	}
	switch {
	case failed && policy == "abort":
		return "Release status is 'failed' and failure policy is 'abort'; waiting for operator intervention", "1"
	case failed && policy == "reinstall":
		next, err = 1, r.api.delete(ctx, configMapsPath+"/"+r.name+"-config")
		for _, record := range revisions {
			err = errors.Join(err, r.api.delete(ctx, secretsPath+"/"+record.Name))
		}
	}
	if err == nil {
		err = r.revise(ctx, next, values)
	}
	if err != nil {
		return "Error: UPGRADE FAILED: " + err.Error(), "1"
	}
	return "STATUS: deployed", "0"
}

func (r release) revise(ctx context.Context, number int, values string) error {
	var parsed struct {
		PodLabels map[string]string `json:"podLabels"`
	}
	if err := yaml.Unmarshal([]byte(values), &parsed); err != nil {
		return err
	}
	var object corev1.ConfigMap
	object.Name, object.Labels = r.name+"-config", parsed.PodLabels
	status, description := "deployed", "Upgrade complete"
	failure := r.api.put(ctx, configMapsPath, object.Name, object)
	if failure != nil {
		status, description = "failed", fmt.Sprintf("Upgrade %q failed: %v", r.name, failure)
	}
	content, err := json.Marshal(map[string]any{
		"name": r.name, "namespace": "kube-system", "version": number, "info": map[string]string{"status": status, "description": description},
	})
	record := corev1.Secret{Type: "helm.sh/release.v1", Data: map[string][]byte{"release": base64.StdEncoding.AppendEncode(nil, content)}}
	record.Name = fmt.Sprintf("sh.helm.release.v1.%s.v%d", r.name, number)
	record.Labels = map[string]string{"owner": "helm", "name": r.name, "status": status, "version": strconv.Itoa(number)}
	return errors.Join(failure, err, r.api.put(ctx, secretsPath, record.Name, record))
}
