package hetzner_test

import "testing"

func TestTheAdviceLeadsOut(t *testing.T) {
	for name, follow := range map[string]func(project){
		"an unknown location": func(p project) {
			p.Keys[0] = p.Subject.Nowhere
			p.Keys[0] = "location: " + p.FirstOffered()
			// That location lacks the default type, which the next refusal says.
			offered := "type: " + p.FirstOffered()
			p.Pools[0].Keys, p.Pools[1].Keys = offered, offered
		},
		"a pool in another zone": func(p project) {
			p.Pools[1].Keys = "location: ash"
			p.Pools[1].Keys = "location: " + p.FirstOffered()
		},
		"a disk that the type lacks": func(p project) {
			p.Pools[1].Keys = "disk: 70"
			p.Pools[1].Keys += ", type: " + p.FirstOffered()
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, 0, func(p project) {
				follow(p)
				p.Apply()
			})
		})
	}
}
