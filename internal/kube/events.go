package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// NodeEvents returns the messages of the Events about Nodes that have the reason, by resource version.
// An Event that recurs gets another version.
func (c *Client) NodeEvents(ctx context.Context, reason string) (map[string]string, error) {
	selector := fields.Set{"involvedObject.kind": "Node", "reason": reason}
	list, err := c.typed.CoreV1().Events(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil {
		return nil, err
	}
	messages := map[string]string{}
	for _, event := range list.Items {
		messages[event.ResourceVersion] = event.Message
	}
	return messages, nil
}
