package kubeobj

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Node is a Kubernetes Node.
type Node = corev1.Node

// Reporting returns nil once the Node's kubelet is in touch, even if it lacks a pod network.
func Reporting(node *Node) error {
	err := NodeReady(node)
	if err != nil && strings.Contains(err.Error(), "NetworkPluginNotReady") {
		return nil
	}
	return err
}

// NodeReady returns nil for a Ready Node, and otherwise why it is not.
func NodeReady(node *Node) error {
	if node == nil {
		return errors.New("not registered")
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type != corev1.NodeReady {
			continue
		}
		if condition.Status == corev1.ConditionTrue {
			return nil
		}
		return fmt.Errorf("not Ready: %s", condition.Message)
	}
	return errors.New("the kubelet has not reported yet")
}

// InternalAddress is the address at which the Node says that others reach it, or "".
func InternalAddress(node *Node) string {
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			return address.Address
		}
	}
	return ""
}

// Tainted reports whether the Node, which may be nil, has a taint with the key.
func Tainted(node *Node, key string) bool {
	return node != nil && slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

// CordonAnnotation marks a Node that slipway cordoned, so that it never lifts another's cordon.
const CordonAnnotation = "slipway/cordoned"

// Cordoned reports whether slipway has cordoned the Node, which may be nil.
func Cordoned(node *Node) bool { return node != nil && node.Annotations[CordonAnnotation] != "" }
