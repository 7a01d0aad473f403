package kube

import (
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
)

// Rejected reports whether the server found a request wrong in itself, so that repeating it is useless.
func Rejected(err error) bool {
	// A field that the schema lacks is answered as an internal error.
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		err != nil && strings.Contains(err.Error(), "failed to create typed patch object")
}

// WebhookDown reports whether a write failed because an admission webhook that fails closed did not answer.
func WebhookDown(err error) bool {
	return apierrors.IsInternalError(err) && strings.Contains(err.Error(), "failed calling webhook")
}

// EtcdFull reports whether a write failed because etcd has reached its quota.
func EtcdFull(err error) bool {
	return err != nil && strings.Contains(err.Error(), "etcdserver: mvcc: database space exceeded")
}

// Denied reports whether RBAC or a policy forbids the request, or the credentials are not accepted.
func Denied(err error) bool {
	return apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) && !apierrors.HasStatusCause(err, "NamespaceTerminating")
}

// UnknownKind reports whether the cluster does not serve the kind, or not in that version.
func UnknownKind(err error) bool { return meta.IsNoMatchError(err) }

// MissingNamespace returns the namespace whose absence the error is about, or "".
func MissingNamespace(err error) string {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsNotFound(err) {
		if details := status.ErrStatus.Details; details != nil && details.Kind == "namespaces" {
			return details.Name
		}
	}
	return ""
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
