//go:build linux

package main

import (
	"context"
	"errors"
	"log"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const passwordType = "rke2.cattle.io/node-password"

// tend makes a Node's password and etcd member go with it.
func (n *node) tend(ctx context.Context) error {
	// members are those whose Nodes this server has seen.
	members := map[string]bool{}
	repeat(ctx, "tending the Nodes", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
		defer cancel()
		nodes, err := n.admin.nodes(ctx)
		if err != nil {
			return err
		}
		return errors.Join(n.ownPasswords(ctx, nodes), n.removeOrphans(ctx, nodes, members))
	})
	return nil
}

func (n *node) ownPasswords(ctx context.Context, nodes []corev1.Node) error {
	var secrets corev1.SecretList
	err := n.admin.get(ctx, secretsPath+"?fieldSelector=type%3D"+passwordType, &secrets)
	for _, secret := range secrets.Items {
		i := slices.IndexFunc(nodes, func(owner corev1.Node) bool { return owner.Name+passwordSuffix == secret.Name })
		if i >= 0 && len(secret.OwnerReferences) == 0 {
			owners := []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: nodes[i].Name, UID: nodes[i].UID}}
			err = errors.Join(err, n.admin.patchMetadata(ctx, secretsPath+"/"+secret.Name, map[string]any{"ownerReferences": owners}))
		}
	}
	return err
}

func (n *node) removeOrphans(ctx context.Context, nodes []corev1.Node, members map[string]bool) error {
	for _, other := range nodes {
		if name := other.Annotations[memberNote]; name != "" && name != n.member {
			members[name] = true
		}
	}
	for name := range members {
		if slices.ContainsFunc(nodes, func(other corev1.Node) bool { return other.Annotations[memberNote] == name }) {
			continue
		}
		list, err := n.db.MemberList(ctx)
		if err != nil {
			return err
		}
		for _, member := range list.Members {
			if member.Name == name {
				log.Printf("Removing name=%s from etcd, because its Node was deleted", name)
				if _, err := n.db.MemberRemove(ctx, member.ID); err != nil {
					return err
				}
			}
		}
		delete(members, name)
	}
	return nil
}
