package kubeobj

// DrainObstacle is something that keeps a pod from being evicted.
type DrainObstacle struct {
	// Nodes are those whose drains it holds up.
	Nodes         []string
	Cause, Remedy string
	// Certain is set if it stays until somebody removes it.
	Certain bool
}
