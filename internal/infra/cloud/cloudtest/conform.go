package cloudtest

import (
	"slices"
	"testing"
	"time"

	"slipway/internal/infra/infratest"
)

// delay is long enough for a run to be killed while a server is still being made.
const delay = 2 * time.Second

type scenario struct {
	name string
	test func(*World)
}

// Conform runs the cases of every provider, then those of every cloud.
func Conform(t *testing.T, subject Subject) {
	infratest.Conform(t, infratest.Subject{
		Begin: func(t *testing.T, test func(*infratest.Cluster)) {
			subject.Run(t, Settings{Delay: delay}, func(w *World) { test(w.Cluster) })
		},
		Pools:  FullPools(),
		Fewer:  []infratest.Pool{infratest.ControlPlanes(1), infratest.Workers(1)},
		Stride: subject.Stride,
		Lags:   subject.Lags,
	})
	for _, s := range slices.Concat(desiredStateScenarios(), billScenarios(), repairScenarios(), refusalScenarios(), adviceScenarios(), faultScenarios()) {
		t.Run(s.name, func(t *testing.T) { subject.Run(t, Settings{Delay: delay, PageSize: 25}, s.test) })
	}
	t.Run("the load balancer follows the control planes", func(t *testing.T) {
		backend := &balancers{}
		subject.Run(t, Settings{Delay: delay, Backend: backend}, func(w *World) { balancerTargets(w, backend) })
	})
	t.Run("join ports are opened and balanced as the API's is", func(t *testing.T) {
		backend := &balancers{}
		subject.Run(t, Settings{Delay: delay, Backend: backend}, func(w *World) { joinPorts(w, backend) })
	})
}

// FullPools need one of everything: a load balancer, a bastion, and a firewall for each role.
func FullPools() []infratest.Pool {
	return []infratest.Pool{
		infratest.ControlPlanes(3), infratest.Workers(1), {Name: "inner", Roles: "worker", Count: 1, Keys: "private: true"},
	}
}
